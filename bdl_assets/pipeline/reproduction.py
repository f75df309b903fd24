"""Training a sample of stored fits again, from freshly drawn data, to see that they reproduce."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bdl_assets.core.identity import generator
from bdl_assets.data.spec import Replicate
from bdl_assets.inference.method import Fit
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.fit import fit_task
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.pipeline.score import fit_from_store, score_task
from bdl_assets.stats.bounds import MARGIN
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work.fitting import fit_batch
from bdl_assets.work.runner import Runner
from bdl_assets.work.scoring import score_batch


@dataclass(frozen=True)
class Reproduction:
    changes: dict[str, float | None]  # fit_id -> the relative change of its test risk, if any

    @property
    def median_change(self) -> float:
        """The median, since another CPU rounds differently and a few fits magnify that."""
        moved = [abs(change) for change in self.changes.values() if change is not None]
        return float(np.median(moved)) if moved else 0.0

    @property
    def holds(self) -> bool:
        return bool(self.changes) and self.median_change <= MARGIN

    @property
    def summary(self) -> str:
        if not self.changes:
            return "No fit of the study's current definition is stored."
        identical = sum(change is None for change in self.changes.values())
        summary = f"{identical} of {len(self.changes)} fits trained again are identical."
        if identical < len(self.changes):
            summary += f" The others' test risk moves by {self.median_change:.1%} in the median."
        return summary


def reproduce(study: Study, layout: Layout, runner: Runner, count: int, seed: str) -> Reproduction:
    study, candidates = next_round(study, layout), []
    for method in study.methods:
        for architecture in study.architectures_of(method):
            stored = stored_fits(layout, method, architecture.key)
            cells = (cell for cell in study.cells(method, architecture) if cell.fit_id in stored)
            candidates += [(cell, stored[cell.fit_id]) for cell in cells]
    order = generator("reproduction", study.name, seed).permutation(len(candidates))[:count]
    tasks = (
        ((cell, stored_fit), fit_task(study, [cell], Replicate.draw))
        for cell, stored_fit in (candidates[i] for i in order)
    )
    changes: dict[str, float | None] = {}
    for (cell, stored_fit), fitted in runner.map(fit_batch, tasks):
        old, new = fit_from_store(study, [cell], {cell.fit_id: stored_fit}), fitted.fit
        if fitted.errors:
            changes[cell.fit_id] = 1.0
            continue
        if all(np.array_equal(old.arrays[k], new.arrays[k], equal_nan=True) for k in old.arrays):
            changes[cell.fit_id] = None
            continue
        before, after = (_test_risk(study, cell, fit, layout, runner) for fit in (old, new))
        if "diverged" in (statuses := {stored_fit.status, fitted.statuses[0]}):
            changes[cell.fit_id] = 0.0 if len(statuses) == 1 else 1.0  # there is no risk to compare
        else:
            changes[cell.fit_id] = (after - before) / max(before, 1e-12)
    return Reproduction(changes)


def _test_risk(study: Study, cell: Cell, fit: Fit, layout: Layout, runner: Runner) -> float:
    """The error rate, or the mean squared error, of the largest ensemble."""
    task = score_task(study, [cell], fit, study.ensemble_sizes[-1:], partial(dataset_of, layout))
    scores = score_batch(task, runner.engine)
    if ("test", "error_rate") in scores:
        return scores["test", "error_rate"].item()
    return scores["test", "l2"].item() ** 2
