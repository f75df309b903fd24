"""A trained model: all that a prediction needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.inference.members import outputs
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.options import Reading
from bdl_assets.tables.values import Cells
from bdl_assets.tabular.calibration import Calibration, Moments, reach

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Model:
    target: str
    offered: tuple[str, ...]  # the columns that it was given, even those set aside
    encoding: Encoding
    decimal: str  # as its table was written
    na: tuple[str, ...]
    network: Network
    weights: Array  # [fold, member, parameter]
    y_mean: float
    y_std: float
    calibration: Calibration  # for the standardised target

    def predict(
        self, frame: pd.DataFrame, level: float | None, reading: Reading, hint: str = ""
    ) -> pd.DataFrame:
        """A row for each row. Without a level there is no interval."""
        half = None if level is None else reach(self.calibration.scores, level)
        names = [
            find_column(c.name, frame, "the model's input", hint) for c in self.encoding.columns
        ]
        target = match(self.target, frame)
        used = frame[[name for name in frame if name in (target, *names)]]
        cells = Cells.of(used, reading.with_na(self.na), self.decimal)
        x, extrapolating = self.encoding.encode(cells, names)
        parts = [
            self._moments(x[i : i + _ROWS_AT_ONCE]) for i in range(0, len(x) or 1, _ROWS_AT_ONCE)
        ]
        mean, epistemic, aleatoric = self.y_std * np.concatenate(parts, axis=1)
        mean, std = mean + self.y_mean, np.hypot(epistemic, aleatoric)
        columns = {"mean": mean, "std": std}
        if half is not None:
            columns |= {"lower": mean - half * std, "upper": mean + half * std}
        columns |= {
            "epistemic_std": epistemic,
            "aleatoric_std": aleatoric,
            "extrapolating": extrapolating,
        }
        if target is not None:
            errors = cells.values(target, "number") - mean
            columns["log_density"] = self.calibration.log_density(errors, std)
        return pd.DataFrame(columns)

    def _moments(self, x: Array) -> Array:
        # The fused engine treats every row alike, so a row's company changes no bit of its result.
        folds = (
            outputs(self.network, own[None], x[None], FusedEngine())[0] for own in self.weights
        )
        moments = Moments.over_folds(list(map(Moments.of, folds)))
        return np.stack([moments.mean, *self.calibration.stds(moments)])
