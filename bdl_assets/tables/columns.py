"""How one column becomes inputs of a network, and what of it has been seen."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.tables.options import DateOrder
from bdl_assets.tables.values import Cells, Kind

MAX_CATEGORIES = 100
_CYCLES = (1.0, 7.0, 365.2425)  # days
_SLACK = 0.02  # of a column's range: fresh rows from the same source overstep it a little


@dataclass(frozen=True)
class Column:
    """Saved with a model, so a field keeps its name and meaning."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()  # the empty one stands for missing
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0  # for a missing value
    gaps: bool = False  # whether any was missing; an input then says so
    cycles: tuple[float, ...] = ()  # periods in days, each giving a sine and a cosine
    order: DateOrder | None = None

    def read(self, cells: Cells, name: str) -> Array:
        """Its values, or its categories' positions; −1 for an unseen one."""
        if self.kind == "category":
            return pd.Index(self.categories).get_indexer(cells.categories(name))
        return cells.values(name, self.kind, self.order)

    def inputs(self, values: Array) -> Array:
        """[row] -> [row, input]. NaN stands for an input's mean."""
        if self.kind == "category":
            # Of two categories, one input says all.
            hot = values[:, None] == np.arange(len(self.categories) == 2, len(self.categories))
            return np.where(values[:, None] < 0, np.nan, hot)
        missing, filled = np.isnan(values), np.nan_to_num(values, nan=self.fill)
        angles = [2 * math.pi * (values % period) / period for period in self.cycles]
        waves = [wave(angle).round(12) for angle in angles for wave in (np.sin, np.cos)]
        return np.column_stack([filled, *waves, *[missing] * self.gaps])

    def unseen(self, values: Array) -> Array:
        if self.kind == "category":
            return values < 0
        slack = _SLACK * (self.high - self.low)
        beyond = (values < self.low - slack) | (values > self.high + slack)
        return beyond | (np.isnan(values) & (not self.gaps))


def describe(cells: Cells, name: str) -> tuple[Column, Array] | str:
    """A column and what `read` gives for it; or why it cannot serve as an input."""
    kind = cells.kind(name)
    if kind == "category":
        categories = tuple(sorted(cells.categories(name).unique()))
        most = min(MAX_CATEGORIES, len(cells.frame) // 2)
        if len(categories) > most:
            return f"its {len(categories):,} different values are more categories than {most}"
        column = Column(name, kind, categories)
        if categories == ("",):
            return "it is empty"
        return (column, column.read(cells, name)) if len(categories) > 1 else "it is constant"
    values = cells.values(name, kind)
    known = values[~np.isnan(values)]
    if not len(known):
        return "it is empty"
    low, high, gaps = float(known.min()), float(known.max()), len(known) < len(values)
    if low == high and not gaps:
        return "it is constant"
    cycles: tuple[float, ...] = (1.0,) if kind == "time" else ()
    if kind == "date":
        step = np.median(np.diff(np.unique(known))) if high > low else math.inf
        cycles = tuple(period for period in _CYCLES if 2 * step <= period <= (high - low) / 2)
    order = cells.order(name) if kind == "date" else None
    return Column(name, kind, (), low, high, float(np.median(known)), gaps, cycles, order), values
