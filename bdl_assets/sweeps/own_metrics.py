"""Scoring a sweep's stored fits by the metrics that its file brings."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bdl_assets.core.plugins import PluginError
from bdl_assets.pipeline.batches import cut_into_batches, grouped, stacking_key
from bdl_assets.pipeline.datasets import kept_points
from bdl_assets.pipeline.effort import scoring_seconds
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import fit_from_store
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.fits import stored_fits
from bdl_assets.study.cells import Cell
from bdl_assets.sweeps.comparisons import SCORE_COLUMNS
from bdl_assets.sweeps.study import Sweep
from bdl_assets.work.plugins import OwnMetricsTask, score_by_own_metrics
from bdl_assets.work.runner import Runner
from bdl_assets.work.scoring import ScoreTask

_VERSION = 1
_SCORED = """
SELECT fit_id, ensemble_size, split, value IS NULL AS diverged FROM scores
WHERE study = $study AND metric = 'l1'
"""


def score_own_metrics(context: StageContext[Sweep], results: Results) -> None:
    study, derived = context.study, results.derived("own_metrics", _VERSION, "scores")
    if not study.metrics or derived.is_stored():
        return
    scored, runner, rows = results.query(_SCORED), context.runner, []
    tasks = _tasks(study, results, set(scored.loc[~scored["diverged"], "fit_id"]), runner)
    try:
        for cells, found in runner.map(score_by_own_metrics, tasks):
            rows += [(cells[position].fit_id, *rest) for position, *rest in found]
    except PluginError as error:
        raise PluginError(f"The metric {error}. Every fit is kept.") from None
    # It has a row wherever our metrics have one, and like them no value for a diverged fit.
    wanted = scored.merge(pd.DataFrame({"metric": [m.name for m in study.metrics]}), how="cross")
    table = wanted.merge(pd.DataFrame(rows, columns=SCORE_COLUMNS), how="left")[SCORE_COLUMNS]
    derived.write(table.astype({"value": float}).sort_values(SCORE_COLUMNS[:-1]))


def _tasks(
    study: Sweep, results: Results, fit_ids: set[str], runner: Runner
) -> Iterator[tuple[list[Cell], OwnMetricsTask]]:
    points, sizes = kept_points(results.layout), study.ensemble_sizes
    for method in study.methods:
        for architecture in study.architectures_of(method):
            stored = stored_fits(results.layout, method, architecture.key)
            cells = [cell for cell in study.cells(method, architecture) if cell.fit_id in fit_ids]
            for group in grouped(cells, partial(stacking_key, study)):
                seconds = scoring_seconds(study, group[0], sizes)
                for batch in cut_into_batches(study, group, seconds, runner):
                    fit, datasets = (
                        fit_from_store(study, batch, stored),
                        [points(c.replicate) for c in batch],
                    )
                    task = ScoreTask(method, fit, datasets, sizes)
                    yield batch, OwnMetricsTask(task=task, metrics=study.metrics)
