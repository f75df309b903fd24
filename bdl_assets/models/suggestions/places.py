"""Where results and candidates lie, in coordinates that they share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.models.column_choice import ColumnChooser
from bdl_assets.tables.columns import UnusableColumnError
from bdl_assets.tables.values import Cells


@dataclass(frozen=True)
class Places:
    """A number runs from 0 to 1. A category is a code, and any two of them are 1 apart."""

    coordinates: Array  # [axis, row]
    is_category: Array  # [axis]

    @classmethod
    def of(cls, cells: Cells, keep_case: Collection[str]) -> Self:
        """A column counts even if only the candidates differ in it, which a model cannot use."""
        axes = [*_axes(cells, keep_case)] or [(np.zeros(len(cells.frame)), True)]
        coordinates, is_category = zip(*axes, strict=True)
        return cls(np.array(coordinates), np.array(is_category))

    def __len__(self) -> int:
        return self.coordinates.shape[1]

    def __getitem__(self, rows: Array | slice) -> "Places":
        return Places(self.coordinates[:, rows], self.is_category)

    @property
    def identities(self) -> Array:
        """A number for each row, which those at one place, to a thousandth of each axis, share."""
        return np.unique(self.coordinates.round(3), axis=1, return_inverse=True)[1].ravel()

    def squared_distances(self, others: "Places") -> Array:
        """[axis, row, other row]."""
        own, theirs = (each.coordinates.astype(np.float32) for each in (self, others))
        return np.square(own[:, :, None] - theirs[:, None]).clip(0, 1)


def _axes(cells: Cells, keep_case: Collection[str]) -> Iterator[tuple[Array, bool]]:
    names = list(cells.frame)
    chooser = ColumnChooser(cells, np.zeros((len(cells.frame), 1)), names)
    for name in names:
        try:
            column, values = chooser.learn(name, name in keep_case, may_be_id=True)
        except UnusableColumnError:
            continue
        if not column.is_ordered:
            yield pd.factorize(values)[0].astype(float), True
            continue
        if (gaps := np.isnan(values)).any():
            yield gaps.astype(float), True
        if np.nanmax(values) > (least := np.nanmin(values)):
            yield np.where(gaps, 0.5, _evened(values - least)), False


def _evened(offsets: Array) -> Array:
    """Halfway to their ranks, so that the steps between 0.001, 0.01, 0.1 and 1 all count.

    Values that agree in their first two digits or so have one rank.
    """
    fractions, exponents = np.frexp(offsets[~np.isnan(offsets)])
    steps = np.unique(np.ldexp((64 * fractions).round() / 64, exponents))
    ranks = np.interp(offsets, steps, np.linspace(0, 1, len(steps)))
    return (ranks + offsets / np.nanmax(offsets)) / 2
