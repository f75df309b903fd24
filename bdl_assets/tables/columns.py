"""One class for each kind of column. It learns from training rows, and encodes new ones."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bdl_assets.core.arrays import Array
from bdl_assets.tables.categories import CONCEALED, Levels, concealed
from bdl_assets.tables.dates import has_short_year, is_duration, last_year_around
from bdl_assets.tables.disclosure import LEAST_ROWS, are_uneven, smoothed, weighted_curve
from bdl_assets.tables.limits import MAX_INDICATORS
from bdl_assets.tables.options import DateOrder, TableError, Wording
from bdl_assets.tables.outliers import lone_values
from bdl_assets.tables.values import Cells
from bdl_assets.tables.zones import offsets_in, without_zones, zone_of

_PERIODS = (1.0, 7.0, 365.2425)  # a day, a week and a year, in days
_MINUTES = 1440  # of a day
# New rows from the same source overstep a column's range a little, so this share of it is allowed.
_RANGE_TOLERANCE = 0.02
NAMED_ROWS = 3  # that a level or a word must have for a model to hold it in the clear
# A column with few levels, none of them rare, needs only indicators. Any other gets effects, and
# indicators only for levels that are too large for a row's effect to betray its own target.
_FEW_LEVELS, _INDICATED_ROWS, _MAX_BESIDE_EFFECTS = 16, 10, 40
_CODES = range(8, 1000)  # how many common values a number may have to be tried as a code


class UnusableColumnError(Exception):
    """A column cannot be an input. The message gives the reason, and is hashed in a note."""


@dataclass(frozen=True, kw_only=True)
class Column:
    """Models save the fields of these classes, so each must keep its name and meaning."""

    name: str
    # [token, input]: what `models.effects` has learnt of its tokens, if it has any.
    effects: Array | None = field(default=None, compare=False)

    kind: ClassVar[str]
    is_ordered: ClassVar[bool] = True

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        """Returns a column and its values, as `read` gives them."""
        raise NotImplementedError

    def read(self, cells: Cells, name: str) -> Array:
        """Returns a number for each cell."""
        raise NotImplementedError

    def plain_inputs(self, values: Array) -> Array:
        """The inputs that owe nothing to the target, [row, input]. NaN stands for their mean."""
        raise NotImplementedError

    @property
    def token_kinds(self) -> Array:
        """[token]: the kind of each level, word or code whose effect is to be learnt."""
        return np.empty(0, int)

    def token_of(self, values: Array) -> Array:
        """Each row's one token, or −1 if it has none."""
        raise NotImplementedError

    def tokens(self, values: Array) -> sparse.csr_array:
        """How much of each token the rows have, [row, token]."""
        known = (tokens := self.token_of(values)) >= 0
        entries = np.ones(known.sum()), tokens[known], np.r_[0, known.cumsum()]
        return sparse.csr_array(entries, (len(tokens), len(self.token_kinds)))

    def _effects_of(self, values: Array, effects: Array) -> Array:
        tokens = self.token_of(values)
        return np.where(tokens[:, None] < 0, 0, effects[tokens])

    def inputs(self, values: Array) -> Array:
        plain = self.plain_inputs(values)
        if self.effects is None:
            return plain
        return np.concatenate([plain.T, self._effects_of(values, self.effects).T], dtype=float).T

    @property
    def learnt_inputs(self) -> int:
        return 0 if self.effects is None else self.effects.shape[1]

    @cached_property
    def width(self) -> int:
        """Its number of inputs."""
        return self.plain_inputs(np.zeros(1)).shape[1] + self.learnt_inputs

    def unseen(self, values: Array) -> Array:
        """Marks the values that are new categories, out of range, or missing for the first time."""
        raise NotImplementedError

    def in_words(self, value: float) -> str:
        raise NotImplementedError

    def summarised(self, values: Array, weights: Array | None = None) -> Self:
        """As a model of these values keeps it, with no number that is one row's own."""
        return self


@dataclass(frozen=True, kw_only=True)
class CategoryColumn(Column):
    """Its values are the categories' indices, with −1 for an unseen one."""

    categories: tuple[str, ...]  # the empty one stands for missing
    keep_case: bool = False
    indicated: tuple[int, ...] | None = None  # if it has effects, the levels that have indicators

    kind = "category"
    is_ordered = False

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        """With an indicator for every level, as a sweep needs it."""
        levels = cells.categories(name, keep_case)
        if (count := levels.nunique()) > (limit := min(MAX_INDICATORS, len(levels) // 2)):
            raise UnusableColumnError(
                f"its {count:,} different values are more categories than {limit}"
            )
        return cls.of_levels(name, levels, keep_case)

    @classmethod
    def of_levels(cls, name: str, levels: pd.Series, keep_case: bool) -> tuple[Self, Array]:
        categories = tuple(sorted(levels.unique()))
        if len(categories) <= 1:
            raise UnusableColumnError("it is empty" if categories == ("",) else "it is constant")
        codes = pd.Index(categories).get_indexer(levels)
        return cls(name=name, categories=categories, keep_case=keep_case), codes

    def read(self, cells: Cells, name: str) -> Array:
        return cells.indices(name, self._levels, self.keep_case)

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.categories)

    def plain_inputs(self, values: Array) -> Array:
        first = 1 if len(self.categories) == 2 else 0  # two categories need only one input
        levels = (
            np.arange(first, len(self.categories)) if self.indicated is None else self.indicated
        )
        inputs = (np.array(levels)[:, None] == values).astype(float).T
        inputs[values < 0] = np.nan
        return inputs

    @property
    def token_kinds(self) -> Array:
        return np.zeros(0 if self.indicated is None else len(self.categories), int)

    def token_of(self, values: Array) -> Array:
        return values.astype(int)

    def summarised(self, values: Array, weights: Array | None = None) -> Self:
        counts = np.bincount(values, minlength=len(self.categories))
        if len(counts) <= _FEW_LEVELS and counts.min() >= LEAST_ROWS:
            return self
        commonest = np.argsort(-counts, kind="stable")[:_MAX_BESIDE_EFFECTS]
        indicated = np.sort(commonest[counts[commonest] >= _INDICATED_ROWS]).tolist()
        names = zip(self.categories, counts, strict=True)
        categories = tuple(each if rows >= NAMED_ROWS else concealed(each) for each, rows in names)
        return replace(self, categories=categories, indicated=tuple(indicated))

    def unseen(self, values: Array) -> Array:
        return values < 0

    def in_words(self, value: float) -> str:
        level = self.categories[int(value)]
        return "a rare level" if level.startswith(CONCEALED) else level or "missing"


@dataclass(frozen=True, kw_only=True)
class NumberColumn(Column):
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0  # takes the place of a missing value
    gaps: bool = False  # whether any value was missing, which adds an indicator input
    cycles: tuple[float, ...] = ()  # periods, each giving a sine and a cosine
    duration: bool = False  # whether its numbers are the seconds of durations
    codes: tuple[float, ...] = ()  # its common values, if they also act as categories

    kind: ClassVar[str] = "number"

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        values = cells.values(name, "number")
        return replace(cls.of_values(name, values), duration=cells.holds_durations(name)), values

    @classmethod
    def of_values(cls, name: str, values: Array) -> Self:
        if not len(known := values[~np.isnan(values)]):
            raise UnusableColumnError("it is empty")
        low, high, gaps = float(known.min()), float(known.max()), len(known) < len(values)
        if low == high and not gaps:
            raise UnusableColumnError("it is constant")
        return cls(name=name, low=low, high=high, fill=float(np.median(known)), gaps=gaps)

    def read(self, cells: Cells, name: str) -> Array:
        if not self.duration and cells.holds_durations(name):
            raise TableError(
                f"{name!r} holds durations, and the model was fitted on plain numbers."
                " Give numbers in the unit of that table."
            )
        return cells.values(name, "number")

    def as_codes(self, values: Array) -> Self:
        """With its common values as tokens, if most rows have one of those."""
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        common = counts >= LEAST_ROWS
        if common.sum() not in _CODES or counts[common].sum() < len(values) / 2:
            return self
        return replace(self, codes=tuple(distinct[common].tolist()))

    @property
    def token_kinds(self) -> Array:
        return np.zeros(len(self.codes), int)

    def token_of(self, values: Array) -> Array:
        """A fraction is the same code whether it was held in 32 bits or in 64."""
        codes, values = narrowed(np.array(self.codes)), narrowed(values)
        places = np.searchsorted(codes, values).clip(max=len(codes) - 1)
        return np.where(codes[places] == values, places, -1)

    def plain_inputs(self, values: Array) -> Array:
        inputs = [np.where(np.isnan(values), self.fill, values)]
        for period in self.cycles:
            angle = 2 * math.pi * (values % period) / period
            inputs += [np.sin(angle).round(12), np.cos(angle).round(12)]
        if self.gaps:
            inputs.append(np.isnan(values))
        return np.array(inputs, float).T

    def unseen(self, values: Array) -> Array:
        tolerance = _RANGE_TOLERANCE * (self.high - self.low)
        out_of_range = (values < self.low - tolerance) | (values > self.high + tolerance)
        return out_of_range if self.gaps else out_of_range | np.isnan(values)

    def in_words(self, value: float) -> str:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"

    def summarised(self, values: Array, weights: Array | None = None) -> Self:
        curve = smoothed(values[usual := ~lone_values(values)])
        low, fill, high = np.quantile(curve, [0, 0.5, 1]).tolist()
        if are_uneven(weights):
            fill = weighted_curve(values[usual], weights[usual], 1).item()
        return replace(self, low=low, high=high, fill=fill)


@dataclass(frozen=True, kw_only=True)
class TimeColumn(NumberColumn):
    """Its values are shares of a day."""

    kind = "time"

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        values = cells.values(name, "time")
        return replace(cls.of_values(name, values), cycles=(1.0,)), values

    def read(self, cells: Cells, name: str) -> Array:
        return cells.values(name, "time")

    def in_words(self, value: float) -> str:
        return _moment(value).strftime("%H:%M")


@dataclass(frozen=True, kw_only=True)
class DateColumn(NumberColumn):
    """Its values are days since 1970."""

    order: DateOrder | None = None
    # Whether its dates had a time zone, if that is known. It changes no input, so ids leave it out.
    zoned: bool | None = field(default=None, compare=False)
    # Dates with a zone are read by the clock of `zone`, or else by that of their `offsets` from
    # UTC, in minutes. With neither, as in a sweep, they are read in UTC.
    zone: str | None = None
    offsets: tuple[float, ...] = ()

    kind = "date"

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        days = cells.values(name, "date")
        column = cls.of_values(name, days)
        if has_short_year(cells.text(name)).any():
            # A model finds the century from the column's range, so these rows must agree with that.
            days = cells.values(name, "date", last_year=last_year_around(column.low, column.high))
            column = cls.of_values(name, days)
        # A period must be sampled at least twice, and must occur at least twice.
        span = column.high - column.low
        step = np.median(np.diff(np.unique(days[~np.isnan(days)]))) if span else math.inf
        cycles = tuple(period for period in _PERIODS if 2 * step <= period <= span / 2)
        order, zoned = cells.date_order(name), cells.zoned(name)
        return replace(column, cycles=cycles, order=order, zoned=zoned), days

    def read(self, cells: Cells, name: str) -> Array:
        days = cells.values(name, "date", self.order, last_year_around(self.low, self.high))
        if self.zoned is not None and cells.zoned(name) not in (None, self.zoned):
            raise _zone_error(name, fitted_with_zone=self.zoned)
        if self.zone:
            return days + offsets_in(self.zone, days) / _MINUTES
        if len(self.offsets) < 2:
            return days + sum(self.offsets) / _MINUTES
        offsets = self._own_offsets(cells, name, days)
        if 1.0 in self.cycles and 0 not in self.offsets and (offsets == 0).any():
            raise TableError(
                f"{name!r} is in UTC in row {cells.frame.index[(offsets == 0).argmax()]}, and the"
                " model was fitted on local times. Give the local time, as in 12:00+01:00."
            )
        return days + offsets / _MINUTES

    def on_local_clock(self, cells: Cells, days: Array) -> tuple[Self, Array]:
        """Takes the column and its values in UTC. Daily life follows the local clock instead."""
        if not self.zoned:
            return self, days
        offsets = self._own_offsets(cells, self.name, days)
        zone, known = zone_of(cells.frame[self.name]), np.unique(offsets[~np.isnan(days)])
        if zone in (None, "UTC") and not known.any():
            return self, days
        column = replace(self, zone=zone, offsets=() if zone else tuple(known.tolist()))
        days = days + offsets / _MINUTES
        low, fill, high = np.nanquantile(days, [0, 0.5, 1]).tolist()
        return replace(column, low=low, fill=fill, high=high), days

    def _own_offsets(self, cells: Cells, name: str, days: Array) -> Array:
        if zone := zone_of(cells.frame[name]):
            return np.where(np.isnan(days), np.nan, offsets_in(zone, days))
        clocks = replace(cells, frame=without_zones(cells.text(name)).to_frame(name))
        local = clocks.values(name, "date", self.order, last_year_around(self.low, self.high))
        return ((local - days) * _MINUTES).round()

    def in_words(self, value: float) -> str:
        return _moment(value).strftime("%Y-%m-%d")


_BY_KIND: dict[str, type[Column]] = {
    each.kind: each for each in (CategoryColumn, NumberColumn, TimeColumn, DateColumn)
}


def learn_column(cells: Cells, name: str, keep_case: bool = False) -> tuple[Column, Array]:
    kind = _BY_KIND[cells.input_kind(name)]
    try:
        return kind.learn(cells, name, keep_case)
    except UnusableColumnError:
        # Durations such as `3 days` are numbers if there are too many values for categories.
        if is_duration(cells.written(name)).all() and cells.holds_durations(name):
            return NumberColumn.learn(cells, name, keep_case)
        raise


@dataclass(frozen=True, kw_only=True)
class ExposureColumn(NumberColumn):
    """The networks never see it. It only multiplies the rate that they predict."""

    kind = "exposure"

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        column = cls(name=name, duration=cells.holds_durations(name))
        return column, column.read(cells, name)

    def read(self, cells: Cells, name: str) -> Array:
        values = super().read(cells, name)
        if (wrong := ~(values >= 0)).any():
            content = "missing" if np.isnan(values[wrong][0]) else f"{values[wrong][0]:g}"
            raise TableError(
                f"the exposure {name!r} is {content} in row {cells.frame.index[wrong.argmax()]},"
                " and must be 0 or more."
            )
        return values

    def as_codes(self, values: Array) -> Self:
        return self

    def unseen(self, values: Array) -> Array:
        return np.zeros(len(values), bool)


@np.errstate(over="ignore")
def narrowed(values: Array) -> Array:
    return np.where((values % 1 == 0) | (np.abs(values) > 1e4), values, values.astype(np.float32))


def _moment(days: float) -> pd.Timestamp:
    return pd.Timestamp("1970") + pd.Timedelta(round(days * 86_400), "s")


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
