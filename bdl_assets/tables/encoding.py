"""From columns to standardised inputs, and whether a row is like those that were seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.columns import Column
from bdl_assets.tables.values import Cells

MAX_INPUTS, MAX_VALUES = 1_000, 30_000_000  # values: rows × inputs
_FARTHEST = 1e4  # standard deviations; beyond, a network's arithmetic would overflow
_RIDGE = 0.01
_REACH = 1.25  # times the farthest row seen


@dataclass(frozen=True)
class Encoding:
    columns: tuple[Column, ...]
    mean: Array  # [input]
    std: Array
    whitening: Array  # [input, input], for the Mahalanobis distance
    radius: float

    @classmethod
    def learn(cls, columns: list[Column], values: list[Array]) -> tuple[Self, Array]:
        """An encoding, and the inputs that it gives for these rows."""
        rows = len(values[0])
        inputs = sum(c.inputs(own[:1]).shape[1] for c, own in zip(columns, values, strict=True))
        if inputs > MAX_INPUTS or rows * inputs > MAX_VALUES:
            raise InputError(
                f"its columns and categories make {inputs:,} inputs on {rows:,} rows. The limits"
                " are"
                f" {MAX_INPUTS:,} inputs and {MAX_VALUES:,} values. Leave some out with --drop."
            )
        raw = _raw(columns, values)
        varies = np.nanmax(raw, axis=0) > np.nanmin(raw, axis=0)
        mean, std = np.nanmean(raw, axis=0), np.where(varies, np.nanstd(raw, axis=0), 1)
        scaling = cls(tuple(columns), mean, std, np.eye(inputs), 0.0)
        x = scaling._standardised(raw)
        variances, axes = np.linalg.eigh(x.T.astype(float) @ x / rows)
        encoding = replace(scaling, whitening=axes / np.sqrt(variances + _RIDGE))
        return replace(encoding, radius=_REACH * float(encoding._distance(x).max())), x

    def encode(self, cells: Cells, names: list[str]) -> tuple[Array, Array]:
        """The inputs, and which rows are extrapolations. `names` are the columns' names here."""
        values = [
            column.read(cells, name) for column, name in zip(self.columns, names, strict=True)
        ]
        x = self._standardised(_raw(self.columns, values))
        unseen = [column.unseen(own) for column, own in zip(self.columns, values, strict=True)]
        return x, np.any(unseen, axis=0) | (self._distance(x) > self.radius)

    def _standardised(self, raw: Array) -> Array:
        scores = np.nan_to_num((raw - self.mean) / self.std, copy=False)
        return scores.clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    def _distance(self, x: Array) -> Array:
        return np.linalg.norm(x @ self.whitening, axis=1)


def _raw(columns: list[Column] | tuple[Column, ...], values: list[Array]) -> Array:
    parts = [column.inputs(own) for column, own in zip(columns, values, strict=True)]
    return np.concatenate(parts, axis=1, dtype=float)
