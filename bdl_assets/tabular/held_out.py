"""Predicting each fold as if it were new: the other folds choose its mixture and calibrate it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.models.fit.search import SearchResult
from bdl_assets.models.rows import ModelRows

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class HeldOut:
    """Both frames are indexed as `ModelRows` is, and have its held-out rows."""

    predictions: pd.DataFrame  # the task's scores, with each row's number, fold and weight
    covered: pd.DataFrame  # for each of `LEVELS`, whether that interval or set held the target

    @classmethod
    def of(cls, rows: ModelRows, result: SearchResult) -> Self:
        task, scores, covered = rows.task, [], []
        for fold, mixture in result.by_fold.items():
            in_fold, calibration = np.flatnonzero(rows.folds == fold), mixture.calibration
            for indices in np.array_split(in_fold, 1 + len(in_fold) // _ROWS_AT_ONCE):
                parts, y = [each.predict(indices) for each in mixture.parts], rows.observed[indices]
                prediction = task.bounded(calibration(task.mix(parts, mixture.shares)))
                scores.append(pd.DataFrame(task.scores(prediction, calibration, y), indices))
                by_level = {
                    level: task.covers(prediction, calibration, y, level) for level in LEVELS
                }
                covered.append(pd.DataFrame(by_level, indices))
        shared = {
            "row": rows.table.rows[rows.positions],
            "fold": rows.folds,
            "chose": False,  # each fold gets the others' choice
            "weight": rows.weights,
        }
        predictions = pd.DataFrame(shared).join(pd.concat(scores), how="inner")
        return cls(predictions, pd.concat(covered).sort_index())
