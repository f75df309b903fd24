"""What a model remembers of its table, to explain itself and to judge new rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import Column
from bdl_assets.tables.disclosure import LEAST_ROWS, smoothed
from bdl_assets.tables.text import TextColumn

_QUANTILES = 200


@dataclass(frozen=True)
class Marginal:
    """One column's distribution. Models save these fields."""

    values: Array  # categories' indices, or smoothed quantiles; ascending, with NaN for the gaps
    shares: Array

    @classmethod
    def of(cls, column: Column, values: Array) -> Self:
        """`values` are as `Column.read` gives them."""
        if isinstance(column, TextColumn):  # the mean inputs of groups of like rows
            inputs = column.inputs(values)
            count = np.clip(len(inputs) // LEAST_ROWS, 1, _QUANTILES)
            groups = np.array_split(inputs[np.argsort(inputs[:, 0], kind="stable")], count)
            return cls(np.array([each.mean(axis=0) for each in groups]), np.full(count, 1 / count))
        known = smoothed(values) if column.is_ordered else np.sort(values)
        gaps = 1 - len(known) / len(values)
        if column.is_ordered and len(known) > _QUANTILES:
            known = known[(_middles(_QUANTILES) * len(known)).astype(int)]
        distinct, counts = np.unique(known, return_counts=True)
        shares = (1 - gaps) * counts / max(len(known), 1)
        if gaps:
            return cls(np.r_[distinct, np.nan], np.r_[shares, gaps])
        return cls(distinct.astype(float), shares)

    def spread(self, count: int) -> Array:
        """So many values in order, each as often as its share asks."""
        return self.values[np.searchsorted(self.shares.cumsum()[:-1], _middles(count))]


@dataclass(frozen=True, kw_only=True)
class Reference:
    """Models save these fields."""

    marginals: tuple[Marginal, ...]  # one for each column
    rows: int  # how many they summarise
    importances: Array  # [column, (importance, low, high)]
    correlated: tuple[tuple[str, ...], ...]  # groups of columns that stand in for each other
    errors: dict[str, float]  # out of fold, by the names that an evaluation gives them
    weight_column: str | None
    group_column: str | None

    @property
    def ranking(self) -> Array:
        """The columns' indices, the most important first."""
        return np.argsort(-self.importances[:, 0], kind="stable")


def _middles(count: int) -> Array:
    return (np.arange(count) + 0.5) / count
