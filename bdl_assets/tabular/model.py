"""A trained model, with everything that a prediction needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.inference.members import outputs
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.notes import decimal_notes
from bdl_assets.tables.options import Reading
from bdl_assets.tables.values import Cells
from bdl_assets.tabular.calibration import ConformalCalibration, Moments, conformal_quantile

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Model:
    """Old pickles name these fields, so they keep their names."""

    target: str
    offered: tuple[str, ...]  # the candidate inputs, including those that were set aside
    encoding: Encoding
    decimal: str  # the decimal mark of its table
    na: tuple[str, ...]
    network: Network
    weights: Array  # [fold, member, parameter]
    y_mean: float
    y_std: float
    calibration: ConformalCalibration  # for the standardised target

    def predict(
        self,
        frame: pd.DataFrame,
        level: float | None,
        reading: Reading,
        warn: Callable[[str], None] | None = None,
    ) -> pd.DataFrame:
        """A row of predictions for each row. Without a level there is no interval.

        `warn` is given a sentence for each column with unseen categories or a doubtful reading.
        """
        quantile = None if level is None else conformal_quantile(self.calibration.scores, level)
        inputs = [
            find_column(column.name, frame, "the model's input") for column in self.encoding.columns
        ]
        target = match(self.target, frame)
        used = frame[[name for name in frame if name in (target, *inputs)]]
        cells = Cells.of(used, reading.with_na(self.na), self.decimal)
        if warn:
            for note in decimal_notes(cells):
                warn(note.text.flags)  # only a file has a separator to cast that doubt
        x, extrapolating = self.encoding.encode(cells, inputs, warn)
        starts = range(0, len(x) or 1, _ROWS_AT_ONCE)
        parts = [self._mean_and_stds(x[start : start + _ROWS_AT_ONCE]) for start in starts]
        mean, epistemic, aleatoric = self.y_std * np.concatenate(parts, axis=1)
        mean, std = mean + self.y_mean, np.hypot(epistemic, aleatoric)
        columns = {"mean": mean, "std": std}
        if quantile is not None:
            half_width = quantile * std
            columns |= {"lower": mean - half_width, "upper": mean + half_width}
        columns |= {
            "epistemic_std": epistemic,
            "aleatoric_std": aleatoric,
            "extrapolating": extrapolating,
        }
        if target is not None:
            errors = cells.values(target, "number") - mean
            columns["log_density"] = self.calibration.log_density(errors, std)
        return pd.DataFrame(columns)

    def fold_moments(self, x: Array) -> list[Moments]:
        """Each fold's uncalibrated prediction of the standardised target, at encoded inputs."""
        # The fused engine treats every row alike, so no row's result depends on the other rows.
        return [
            Moments.of(outputs(self.network, fold_weights[None], x[None], FusedEngine())[0])
            for fold_weights in self.weights
        ]

    def _mean_and_stds(self, x: Array) -> Array:
        moments = Moments.average(self.fold_moments(x))
        return np.stack([moments.mean, *self.calibration.stds(moments)])
