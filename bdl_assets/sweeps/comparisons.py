"""Calibration curves and distances from HMC, for a study that has several methods."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.pipeline.batches import grouped
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import load_fit
from bdl_assets.store.fits import stored_fits
from bdl_assets.study.cells import Variant
from bdl_assets.work.comparing import CompareTask, Entrant, compare
from bdl_assets.work.runner import Runner

_VERSION = 1
_SCORED = """
SELECT fit_id, list(ensemble_size ORDER BY ensemble_size) AS sizes FROM scores
WHERE study = $study AND split = 'test' AND metric = 'l1' AND value IS NOT NULL GROUP BY ALL
"""


def compare_methods(results: Results, runner: Runner) -> None:
    derived = results.derived("comparisons", _VERSION, "scores", "calibration")
    if len(results.study.methods) < 2 or results.study.experiments or derived.is_stored():
        return
    scores, curves = [], []
    for _, compared in runner.map(compare, ((None, task) for task in _tasks(results))):
        scores += compared.scores
        curves += compared.curves
    derived.write(
        pd.DataFrame(
            sorted(scores), columns=["fit_id", "ensemble_size", "split", "metric", "value"]
        ),
        pd.DataFrame(
            sorted(curves), columns=["fit_id", "split", "level", "coverage", "raw_coverage"]
        ),
    )


def _tasks(results: Results) -> Iterator[CompareTask]:
    study, layout = results.study, results.layout
    sizes = {fit_id: own.tolist() for fit_id, own in results.query(_SCORED).to_numpy()}
    for shape in study.architectures:
        stored = {method: stored_fits(layout, method, shape.key) for method in study.methods}
        cells = [
            cell for m in study.methods for cell in study.cells(m, shape) if cell.fit_id in sizes
        ]
        for group in grouped(cells, lambda cell: cell.replicate.dataset_id):
            ids: dict[Variant | None, str] = {cell.variant: cell.fit_id for cell in group}
            entrants = {
                cell.fit_id: Entrant(
                    cell.variant.method,
                    load_fit(study, [cell], stored[cell.variant.method]),
                    sizes[cell.fit_id],
                    ids.get(study.yardstick(cell.variant)),
                )
                for cell in group
            }
            yield CompareTask(dataset_of(layout, group[0].replicate), entrants)
