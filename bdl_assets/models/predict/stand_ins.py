"""Known levels that stand in for a new or rare one, to show what it might turn out to be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import CategoryColumn, Column
from bdl_assets.tables.disclosure import evenly_by_weight, shared_weights

_LEVELS = 8
_LEARNT_SHARE = 0.05  # the networks learn the uncertainty of levels as rare as this share of rows


@dataclass(frozen=True, kw_only=True)
class StandIns:
    """Those of one column of categories. Models save these fields."""

    first: int  # the place of its first input
    inputs: Array  # [level, input]
    # How well the levels that the networks have trained on are known, at the least. The column's
    # last input says that of a row's, if it has effects.
    known: float | None

    @classmethod
    def of_columns(
        cls, columns: Sequence[Column], values: Sequence[Array], inputs: Array, weights: Array
    ) -> tuple[Self, ...]:
        ends, stand_ins = np.cumsum([column.width for column in columns]).tolist(), []
        for column, codes, end in zip(columns, values, ends, strict=True):
            if not isinstance(column, CategoryColumn):
                continue
            known = None
            if column.effects is not None:
                known = round(float(np.quantile(inputs[:, end - 1], _LEARNT_SHARE)), 2)
                order = np.argsort(column.effects[codes, 0], kind="stable")
            else:
                order = np.argsort(codes, kind="stable")
            spread = codes[order[evenly_by_weight(shared_weights(codes, weights)[order], _LEVELS)]]
            levels = column.inputs(spread).astype(float)
            stand_ins.append(cls(first=end - column.width, inputs=levels, known=known))
        return tuple(stand_ins)

    @property
    def _last(self) -> int:
        return self.first + self.inputs.shape[1] - 1

    def is_new(self, inputs: Array) -> Array:
        last = inputs[:, self._last]
        return np.isnan(last) if self.known is None else last == 0

    def doubt(self, inputs: Array) -> Array:
        """How much less each row's level is known than the networks allow for, 0 to 1."""
        last = inputs[:, self._last]
        if self.known is None:
            return np.isnan(last).astype(float)
        shortfall = self.known - last
        return shortfall * ((last == 0) | (shortfall > 0.1))

    def make_familiar(self, inputs: Array, doubtful: Array) -> None:
        """Makes doubtful levels as well known as those in training. `doubt` stands for the rest.

        If all levels were well known, a new one would lie far off the networks' data.
        """
        if self.known is not None:
            inputs[doubtful, self._last] = self.known

    def put_into(self, inputs: Array, doubtful: Array, order: Array) -> None:
        """`inputs` are [level, row, input], and get the levels in this order."""
        inputs[:, doubtful, self.first : self._last + 1] = self.inputs[order, None]
