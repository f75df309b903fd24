"""Predicting each fold as if it were new: the other folds choose its mixture and calibrate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.probabilities import ClassCalibration, of_true_class
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, MixtureCalibration, Quantiles, crps
from bdl_assets.tabular.coverage_check import LEVEL
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.tabular.search import SearchResult

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_ROWS_AT_ONCE = 5_000

_Described = tuple[dict[str, Array], dict[float, Array]]  # the columns of `HeldOut`'s two frames


@dataclass(frozen=True)
class HeldOut:
    """Both frames are indexed as `ModelRows` is, and have its held-out rows."""

    predictions: pd.DataFrame  # the model's rows of `predictions` or `class_predictions`
    covered: pd.DataFrame  # for each of `LEVELS`, whether that interval or set held the target

    @classmethod
    def of(cls, rows: ModelRows, result: SearchResult) -> Self:
        describe = _describe_classes if rows.table.classes else _describe_numbers
        parts = [
            [pd.DataFrame(each, indices) for each in describe(rows, indices, mixed, calibration)]
            for indices, mixed, calibration in _cross_fitted(rows, result)
        ]
        own, covered = (pd.concat(each).sort_index() for each in zip(*parts, strict=True))
        shared = {
            "row": rows.table.rows[rows.positions],
            "fold": rows.folds,
            "used_for_selection": result.choice.used_for_selection,
            "weight": rows.weights,
        }
        return cls(pd.DataFrame(shared).join(own, how="inner"), covered)


def _cross_fitted(rows: ModelRows, result: SearchResult) -> Iterator[tuple[Array, Any, Any]]:
    """Some rows of one fold, their mixture before calibration, and that fold's calibration."""
    for fold, mixture in result.by_fold.items():
        own = np.flatnonzero(rows.folds == fold)
        for indices in np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE):
            parts = [each.predict(indices) for each in mixture.parts]
            yield indices, result.model.mix(parts, mixture.shares), mixture.calibration


def _describe_numbers(
    rows: ModelRows, indices: Array, mixed: Quantiles, calibration: MixtureCalibration
) -> _Described:
    y, distribution = rows.y[indices], calibration(mixed).up_to(rows.ceiling)
    intervals = {level: distribution.interval(level) for level in LEVELS}
    predictions = {
        "y": y,
        "mean": distribution.mean,
        "std": distribution.std,
        "lower": intervals[LEVEL][0],
        "upper": intervals[LEVEL][1],
        "log_density": distribution.log_density(y),
        "crps": crps(distribution.at(CRPS_LEVELS), y),
    }
    return predictions, {
        level: (low <= y) & (y <= high) for level, (low, high) in intervals.items()
    }


def _describe_classes(
    rows: ModelRows, indices: Array, mixed: Array, calibration: ClassCalibration
) -> _Described:
    y, probabilities = rows.y[indices], calibration(mixed)
    sets = {level: calibration.sets(probabilities, level) for level in LEVELS}
    covered = {level: each[np.arange(len(y)), y] for level, each in sets.items()}
    more = {"set_size": sets[LEVEL].sum(axis=1), "covered": covered[LEVEL]}
    return class_columns(rows, y, probabilities) | more, covered


def class_columns(rows: ModelRows, y: Array, probabilities: Array) -> dict[str, Array]:
    """The columns of `class_predictions` that the baselines have too."""
    labels = np.array([str(label) for label in rows.table.classes], object)
    return {
        "label": labels[y],
        "predicted": labels[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
        "probability": of_true_class(probabilities, y),
    }
