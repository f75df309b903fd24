"""Comparing the fits of several methods on one dataset and architecture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.data.dataset import Dataset
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.metrics import reference_scores
from bdl_assets.evaluation.uncertainty import LEVELS, coverage
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.work.predicting import calibrated_ensembles
from bdl_assets.work.scaling import stack

CURVE_LEVELS = np.append(LEVELS, [0.95, 0.99])
_SPLITS = ("test", "ood")


@dataclass(frozen=True)
class Candidate:
    method: str
    fit: Fit  # of one problem
    sizes: list[int]  # ascending
    reference: str | None  # the fit_id of the candidate that it is measured against


@dataclass(frozen=True)
class CompareTask:
    dataset: Dataset
    candidates: dict[str, Candidate]  # by fit_id


@dataclass(frozen=True)
class Compared:
    scores: list[tuple[str, int, str, str, float]]  # fit_id, ensemble size, split, metric, value
    curves: list[tuple[str, str, float, float, float]]  # fit_id, split, level, calibrated, raw


@np.errstate(all="ignore")  # a reference may have no spread
def compare(task: CompareTask, engine: Engine) -> Compared:
    splits = {split: stack([task.dataset], split) for split in _SPLITS if split in task.dataset}
    predictions = {
        fit_id: list(
            calibrated_ensembles(
                candidate.method, candidate.fit, [task.dataset], splits, candidate.sizes, engine
            )
        )
        for fit_id, candidate in task.candidates.items()
    }
    compared = Compared(scores=[], curves=[])
    for fit_id, candidate in task.candidates.items():
        curves = _coverage_curves(predictions[fit_id][-1])
        compared.curves.extend((fit_id, *point) for point in curves)
        if candidate.reference is not None:
            for size, by_split in zip(candidate.sizes, predictions[fit_id], strict=True):
                scores = _scores_against(by_split, predictions[candidate.reference][-1])
                compared.scores.extend((fit_id, size, *score) for score in scores)
    return compared


def _coverage_curves(by_split: dict[str, Calibrated]) -> Iterator[tuple[str, float, float, float]]:
    for split in _SPLITS:
        if split in by_split:
            [calibrated] = coverage(by_split[split].z, CURVE_LEVELS)
            [raw] = coverage(by_split[split].ensemble.z, CURVE_LEVELS)
            for point in zip(CURVE_LEVELS, calibrated, raw, strict=True):
                yield split, *point


def _scores_against(
    by_split: dict[str, Calibrated], reference: dict[str, Calibrated]
) -> Iterator[tuple[str, str, float]]:
    for split, predictive in by_split.items():
        scores = reference_scores(predictive.ensemble, reference[split].ensemble)
        for metric, [value] in scores.items():
            yield split, metric, value if np.isfinite(value) else np.nan
