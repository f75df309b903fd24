"""Calibration curves and distances from the reference posterior, in a study of several methods."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.pipeline.batches import grouped
from bdl_assets.pipeline.datasets import kept_points
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import fit_from_store
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.fits import stored_fits
from bdl_assets.sweeps.study import Sweep
from bdl_assets.work.comparing import Candidate, CompareTask, compare

_VERSION = 1
SCORE_COLUMNS = ["fit_id", "ensemble_size", "split", "metric", "value"]
_SCORED_SIZES = """
SELECT fit_id, list(ensemble_size ORDER BY ensemble_size) AS sizes FROM scores
WHERE study = $study AND split = 'test' AND metric = 'l1' AND value IS NOT NULL GROUP BY ALL
"""


def compare_methods(context: StageContext[Sweep], results: Results) -> None:
    derived = results.derived("comparisons", _VERSION, "scores", "calibration")
    if not context.study.compares_methods or derived.is_stored():
        return
    scores, curves = [], []
    tasks = ((None, task) for task in _tasks(context.study, results))
    for _, compared in context.runner.map(compare, tasks):
        scores += compared.scores
        curves += compared.curves
    derived.write(
        pd.DataFrame(sorted(scores), columns=SCORE_COLUMNS),
        pd.DataFrame(
            sorted(curves), columns=["fit_id", "split", "level", "coverage", "raw_coverage"]
        ),
    )


def _tasks(study: Sweep, results: Results) -> Iterator[CompareTask]:
    """Each task holds the scored fits of all methods to one replicate at one architecture."""
    layout, points = results.layout, kept_points(results.layout)
    sizes = {row["fit_id"]: row["sizes"] for row in results.reader.rows(_SCORED_SIZES)}
    references = {variant.model: study.reference_for(variant) for variant in study.variants}
    for architecture in study.places:
        stored = {method: stored_fits(layout, method, architecture.key) for method in study.methods}
        cells = [
            cell
            for method in study.methods
            for cell in study.cells(method, architecture)
            if cell.fit_id in sizes
        ]
        for group in grouped(cells, lambda cell: cell.replicate.dataset_id):
            fit_ids = {cell.variant.model: cell.fit_id for cell in group}
            candidates = {}
            for cell in group:
                method, reference = cell.variant.method, references[cell.variant.model]
                candidates[cell.fit_id] = Candidate(
                    method=method,
                    fit=fit_from_store(study, [cell], stored[method]),
                    sizes=sizes[cell.fit_id],
                    reference=fit_ids.get(reference.model) if reference else None,
                )
            yield CompareTask(points(group[0].replicate), candidates)
