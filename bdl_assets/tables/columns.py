"""How one column becomes inputs of a network, and which values it had in training."""

import math
from dataclasses import dataclass, field

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.categories import category_indices
from bdl_assets.tables.dates import has_short_year, is_duration, last_year_around
from bdl_assets.tables.limits import MAX_CATEGORIES
from bdl_assets.tables.options import DateOrder, TableError, Wording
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
    keep_case: bool = False
    duration: bool = False  # whether its numbers are the seconds of durations
    # Whether its dates had a time zone, which a model of format 1 does not know. It changes no
    # input, so ids leave it out.
    zoned: bool | None = field(default=None, compare=False)

    def read(self, cells: Cells, name: str) -> Array:
        """Returns the values, or each category's index, which is −1 for an unseen category."""
        if self.kind == "category":
            return category_indices(cells.categories(name, self.keep_case), self.categories)
        if self.kind == "number" and not self.duration and cells.holds_durations(name):
            raise TableError(
                f"{name!r} holds durations, and the model was fitted on plain numbers."
                " Give numbers in the unit of that table."
            )
        if self.kind != "date":
            return cells.values(name, self.kind)
        days = cells.values(name, "date", self.order, last_year_around(self.low, self.high))
        if self.zoned is not None and cells.zoned(name) not in (None, self.zoned):
            raise _zone_error(name, fitted_with_zone=self.zoned)
        return days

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


def learn_column(cells: Cells, name: str, keep_case: bool = False) -> tuple[Column, Array]:
    """Returns a column and its values, as `Column.read` gives them."""
    kind = cells.input_kind(name)
    if kind == "category":
        try:
            return _learn_categories(cells, name, keep_case)
        except UnusableColumnError:
            if not is_duration(cells.written(name)).all() or not cells.holds_durations(name):
                raise
            kind = "number"  # such as `3 days`, with too many values to be categories
    values = cells.values(name, kind)
    if np.isnan(values).all():
        raise UnusableColumnError("it is empty")
    if kind == "date" and has_short_year(cells.text(name)).any():
        # A model finds the century from the column's range, so these rows must agree with that.
        last_year = last_year_around(np.nanmin(values), np.nanmax(values))
        values = cells.values(name, kind, last_year=last_year)
    known = values[~np.isnan(values)]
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
        duration=kind == "number" and cells.holds_durations(name),
        zoned=cells.zoned(name) if kind == "date" else None,
    )
    return column, values


def _learn_categories(cells: Cells, name: str, keep_case: bool) -> tuple[Column, Array]:
    categories = tuple(sorted(cells.categories(name, keep_case).unique()))
    limit = min(MAX_CATEGORIES, len(cells.frame) // 2)
    if len(categories) > limit:
        raise UnusableColumnError(
            f"its {len(categories):,} different values are more categories than {limit}"
        )
    if categories == ("",):
        raise UnusableColumnError("it is empty")
    if len(categories) <= 1:
        raise UnusableColumnError("it is constant")
    column = Column(name=name, kind="category", categories=categories, keep_case=keep_case)
    return column, column.read(cells, name)


def _zone_error(name: str, fitted_with_zone: bool) -> TableError:
    if fitted_with_zone:
        cause = "have no time zone, and those that the model was fitted on had one"
        python, file = "Add it with .dt.tz_localize(zone).", "Add it, as in 12:00+01:00."
    else:
        cause = "have a time zone, and those that the model was fitted on had none"
        file = "Write them in that table's local time, without a zone."
        python = "Give that table's local time with .dt.tz_convert(zone).dt.tz_localize(None)."
    return TableError(
        f"the dates of {name!r} {cause}. ", Wording(python=python, flags=file, keys=file)
    )
