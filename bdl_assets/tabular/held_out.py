"""Predicting each fold as if it were new: the other folds choose its mixture and calibrate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, KNOTS, MixtureCalibration, Quantiles, crps
from bdl_assets.tabular.coverage_check import LEVEL
from bdl_assets.tabular.cross_validation import CrossValidated
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.tabular.search import SearchResult

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class HeldOut:
    """Both frames are indexed as `ModelRows` is, and have its held-out rows."""

    predictions: pd.DataFrame  # the model's rows of the table `predictions`
    covered: pd.DataFrame  # for each of `LEVELS`, whether that interval held the target

    @classmethod
    def of(cls, rows: ModelRows, result: SearchResult) -> Self:
        parts = [
            _described(rows, indices, distribution)
            for indices, distribution in _distributions(rows, result)
        ]
        predictions, covered = (pd.concat(each).sort_index() for each in zip(*parts, strict=True))
        used = result.choice.used_for_selection[predictions.index]
        return cls(predictions.assign(used_for_selection=used), covered)


def _distributions(rows: ModelRows, result: SearchResult) -> Iterator[tuple[Array, Quantiles]]:
    # A recipe that the model leaves out may still be another fold's choice.
    validated = dict(enumerate(result.choice.searched or [])) | result.validated
    sample, folds = rows.sample, np.unique(rows.folds[rows.held_out])
    mixtures: dict[int, tuple[list[CrossValidated], Array]] = {}
    mixed = Quantiles(np.empty((len(sample), len(KNOTS))), rows.floor)
    for fold in folds:
        shares = result.choice.shares_without(rows.may_inform(fold, sample))
        parts, shares = [validated[int(at)] for at in np.flatnonzero(shares)], shares[shares > 0]
        mixtures[fold], own = (parts, shares), rows.folds[sample] == fold
        predictions = [each.of_sample.take(own) for each in parts]
        mixed.values[own] = Quantiles.average(predictions, shares).values
    for fold, (parts, shares) in mixtures.items():
        others, own = rows.may_inform(fold, sample), np.flatnonzero(rows.folds == fold)
        calibration = MixtureCalibration.fit(
            mixed.take(others), rows.y[sample[others]], rows.masses(sample[others])
        )
        for indices in np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE):
            mixture = Quantiles.average([each.predict(indices) for each in parts], shares)
            yield indices, calibration(mixture)


def _described(
    rows: ModelRows, indices: Array, distribution: Quantiles
) -> tuple[pd.DataFrame, pd.DataFrame]:
    y = rows.y[indices]
    intervals = {level: distribution.interval(level) for level in LEVELS}
    predictions = {
        "row": rows.table.rows[rows.positions[indices]],
        "fold": rows.folds[indices],
        "weight": rows.weights[indices],
        "y": y,
        "mean": distribution.mean,
        "std": distribution.std,
        "lower": intervals[LEVEL][0],
        "upper": intervals[LEVEL][1],
        "log_density": distribution.log_density(y),
        "crps": crps(distribution.at(CRPS_LEVELS), y),
    }
    covered = {level: (lower <= y) & (y <= upper) for level, (lower, upper) in intervals.items()}
    return pd.DataFrame(predictions, indices), pd.DataFrame(covered, indices)
