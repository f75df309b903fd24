"""What a model remembers of its table, to explain itself and to judge new rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import Column
from bdl_assets.tables.disclosure import (
    LEAST_ROWS,
    are_uneven,
    shared_weights,
    smoothed,
    weighted_curve,
)
from bdl_assets.tables.text import TextColumn

_QUANTILES = 200


@dataclass(frozen=True)
class Marginal:
    """One column's distribution. Models save these fields."""

    values: Array  # categories' indices, or smoothed quantiles; ascending, with NaN for the gaps
    shares: Array

    @classmethod
    def of(cls, column: Column, values: Array, weights: Array | None = None) -> Self:
        """`values` are as `Column.read` gives them."""
        weights = weights if are_uneven(weights) else np.ones(len(values))
        if isinstance(column, TextColumn):  # the mean inputs of groups of like rows
            inputs = column.inputs(values)
            count = np.clip(len(inputs) // LEAST_ROWS, 1, _QUANTILES)
            groups = np.array_split(np.argsort(inputs[:, 0], kind="stable"), count)
            shares = np.array([weights[each].sum() for each in groups]) / weights.sum()
            return cls(np.array([inputs[each].mean(axis=0) for each in groups]), shares)
        if not column.is_ordered:
            levels, places = np.unique(values, return_inverse=True)
            totals = np.bincount(places, shared_weights(values, weights))
            return cls(levels.astype(float), totals / weights.sum())
        known, gaps = smoothed(values), 1 - weights[~np.isnan(values)].sum() / weights.sum()
        if len(known) and are_uneven(weights):
            known = weighted_curve(values, weights, _QUANTILES)
        elif len(known) > _QUANTILES:
            known = known[(_middles(_QUANTILES) * len(known)).astype(int)]
        distinct, counts = np.unique(known, return_counts=True)
        shares = (1 - gaps) * counts / max(len(known), 1)
        if np.isnan(values).any():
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
    target_ends: tuple[float, ...] = ()  # those of a number's smoothed curve

    @property
    def ranking(self) -> Array:
        """The columns' indices, the most important first."""
        return np.argsort(-self.importances[:, 0], kind="stable")


def _middles(count: int) -> Array:
    return (np.arange(count) + 0.5) / count
