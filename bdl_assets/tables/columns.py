"""How one column becomes inputs of a network, and which values it had in training."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.tables.limits import MAX_CATEGORIES
from bdl_assets.tables.options import DateOrder
from bdl_assets.tables.values import Cells, Kind

_PERIODS = (1.0, 7.0, 365.2425)  # a day, a week and a year, in days
# New rows from the same source overstep a column's range a little, so this share of it is allowed.
_RANGE_TOLERANCE = 0.02


class UnusableColumnError(Exception):
    """A column cannot be an input. The message gives the reason, and is hashed in a note."""


@dataclass(frozen=True)
class Column:
    """One input column. Models save it, so each field must keep its name and meaning."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()  # the empty one stands for missing
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0  # takes the place of a missing value
    gaps: bool = False  # whether any value was missing, which adds an indicator input
    cycles: tuple[float, ...] = ()  # periods in days, each giving a sine and a cosine
    order: DateOrder | None = None

    def read(self, cells: Cells, name: str) -> Array:
        """Returns the values, or each category's index, which is −1 for an unseen category."""
        if self.kind == "category":
            return pd.Index(self.categories).get_indexer(cells.categories(name))
        return cells.values(name, self.kind, self.order)

    def inputs(self, values: Array) -> Array:
        """Maps [row] to [row, input]. NaN stands for an input's mean."""
        if self.kind == "category":
            first = 1 if len(self.categories) == 2 else 0  # two categories need only one input
            one_hot = values[:, None] == np.arange(first, len(self.categories))
            return np.where(values[:, None] < 0, np.nan, one_hot)
        inputs = [np.nan_to_num(values, nan=self.fill)]
        for period in self.cycles:
            angle = 2 * math.pi * (values % period) / period
            inputs += [np.sin(angle).round(12), np.cos(angle).round(12)]
        if self.gaps:
            inputs.append(np.isnan(values))
        return np.column_stack(inputs)

    def unseen(self, values: Array) -> Array:
        """Marks the values that are new categories, out of range, or missing for the first time."""
        if self.kind == "category":
            return values < 0
        tolerance = _RANGE_TOLERANCE * (self.high - self.low)
        out_of_range = (values < self.low - tolerance) | (values > self.high + tolerance)
        return out_of_range if self.gaps else out_of_range | np.isnan(values)


def learn_column(cells: Cells, name: str) -> tuple[Column, Array]:
    """Returns a column and its values, as `Column.read` gives them."""
    kind = cells.kind(name)
    if kind == "category":
        return _learn_categories(cells, name)
    values = cells.values(name, kind)
    known = values[~np.isnan(values)]
    if not len(known):
        raise UnusableColumnError("it is empty")
    low, high, gaps = float(known.min()), float(known.max()), len(known) < len(values)
    if low == high and not gaps:
        raise UnusableColumnError("it is constant")
    cycles: tuple[float, ...] = (1.0,) if kind == "time" else ()
    if kind == "date":
        # A period must be sampled at least twice, and must occur at least twice.
        step = np.median(np.diff(np.unique(known))) if high > low else math.inf
        cycles = tuple(period for period in _PERIODS if 2 * step <= period <= (high - low) / 2)
    column = Column(
        name=name,
        kind=kind,
        low=low,
        high=high,
        fill=float(np.median(known)),
        gaps=gaps,
        cycles=cycles,
        order=cells.date_order(name) if kind == "date" else None,
    )
    return column, values


def _learn_categories(cells: Cells, name: str) -> tuple[Column, Array]:
    categories = tuple(sorted(cells.categories(name).unique()))
    limit = min(MAX_CATEGORIES, len(cells.frame) // 2)
    if len(categories) > limit:
        raise UnusableColumnError(
            f"its {len(categories):,} different values are more categories than {limit}"
        )
    if categories == ("",):
        raise UnusableColumnError("it is empty")
    if len(categories) <= 1:
        raise UnusableColumnError("it is constant")
    column = Column(name=name, kind="category", categories=categories)
    return column, column.read(cells, name)
