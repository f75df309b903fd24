"""From a study's published search to its model, its baselines and its trust tables."""

import shutil
from pathlib import Path

import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline.results import Results
from bdl_assets.tabular import folder, statements, trust
from bdl_assets.tabular.baselines import out_of_fold
from bdl_assets.tabular.choice import compare_candidates, loss
from bdl_assets.tabular.crossing import cross
from bdl_assets.work.runner import Runner

_VERSION = 2
_SCORES = """
SELECT fit_id, split, arg_max(value, ensemble_size) FILTER (metric = 'l1') AS l1,
    arg_max(value, ensemble_size) FILTER (metric = 'nll') AS nll
FROM scores WHERE study = $study GROUP BY ALL
"""


def make_model(results: Results, runner: Runner) -> Path:
    study, path = results.study, results.layout.model(results.study.name)
    derived = results.derived(
        "model", _VERSION, "candidates", "predictions", "coverages", "findings"
    )
    if derived.is_stored() and _opens(path):
        return path
    scores = results.query(_SCORES).set_index(["fit_id", "split"]).astype(float)
    losses = dict(zip(scores.index, loss(scores["l1"], scores["nll"]), strict=True))
    table, candidates = study.table, compare_candidates(study, losses)
    crossed = cross(study, candidates, runner)
    own = trust.held_out(table, crossed)
    rivals = out_of_fold(table, crossed.folds, study.seed, Runner("fused", "cpu"))
    shared = own[["row", "fold", "chose", "y"]]
    predictions = pd.concat(
        [own.assign(predictor="model")]
        + [shared.assign(predictor=name, mean=mean) for name, mean in rivals.items()],
        ignore_index=True,
    )
    coverages = trust.coverages(table, own)
    findings = statements.findings(table, candidates, crossed, predictions, coverages)
    folder.save(crossed.model, path)
    derived.write(candidates, predictions, coverages, findings)
    return path


def _opens(path: Path) -> bool:
    try:
        folder.load(path)
    except InputError:
        shutil.rmtree(path, ignore_errors=True)  # the warehouse's own copy, about to be made again
        return False
    return True
