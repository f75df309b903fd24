"""What the cells of a column mean: numbers, dates, times of day or categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from numbers import Real
from typing import Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from bdl_assets.core.arrays import Array
from bdl_assets.tables.categories import BOOLEANS, Levels, as_categories, category_of
from bdl_assets.tables.dates import (
    date_order,
    days_since_1970,
    is_duration,
    parse_dates,
    parse_times,
    seconds_in,
)
from bdl_assets.tables.numbers import decimal_mark, parse_numbers
from bdl_assets.tables.options import (
    DateOrder,
    Reading,
    TableError,
    Wording,
    mark_as_missing,
    setting,
)
from bdl_assets.tables.typed import as_text, distinct_texts, typed_numbers
from bdl_assets.tables.zones import has_zone

Kind = Literal["number", "date", "time", "category"]
MAX_MAGNITUDE = 1e100  # squares of larger numbers overflow
_SAMPLE_SIZE = 500
# These do not mean missing in a column of categories, where `None` may be a kind of garage.
_MISSING = r"(?i:[^\w%$€£¥]*|#?n/?a|n\.a\.?|nan|nat|null|none|nil|missing|unknown|#[a-z/0]+[!?])"
_NUMBER_ADVICE = Wording(
    python=' If the column holds codes, convert it with .astype("category").',
    flags=" See also --decimal, and --category.",
    keys=" See also the keys decimal and category.",
)


@dataclass(frozen=True)
class Cells:
    """A table, and how its text is to be read."""

    frame: pd.DataFrame
    decimal: str
    na: tuple[str, ...]
    dates: DateOrder | None
    decimal_guessed_for: str = ""

    @classmethod
    def of(cls, frame: pd.DataFrame, reading: Reading, decimal: str | None = None) -> Self:
        """`decimal` is the mark to use if neither the reading nor the cells decide it."""
        if reading.decimal:
            return cls(frame, reading.decimal, reading.na, reading.dates)
        texts = [
            as_text(column[~typed_numbers(column)])
            for _, column in frame.items()
            if _kind_of_dtype(column) is None
        ]
        found = decimal_mark(texts, decimal, reading.separator)
        return cls(frame, found.mark, reading.na, reading.dates, found.guessed_for)

    @cached_property
    def column(self) -> Callable[[str], pd.Series]:
        """Gives the column of a name. To pandas that is more work than predicting a row is."""
        return cache(self.frame.__getitem__)

    def is_typed(self, name: str) -> bool:
        """Whether the column has a type of numbers or dates, and so nothing to parse."""
        return _kind_of_dtype(self.column(name)) is not None

    def input_kind(self, name: str) -> Kind:
        """As `kind`, but numbers are dates if every one of them is a day such as 20240428."""
        if (kind := self.kind(name)) != "number":
            return kind
        numbers = pd.Series(self.values(name, "number")).dropna()
        if numbers.empty or not (numbers.between(18e6, 22e6) & (numbers % 1 == 0)).all():
            return "number"
        written = self.written(name).drop_duplicates()
        return "number" if np.isnan(parse_dates(written, "day-first")).any() else "date"

    def kind(self, name: str) -> Kind:
        """Returns the kind of most of the column's cells, or of most of its distinct values."""
        column = self.column(name)
        if kind := _kind_of_dtype(column):
            return kind
        text = self.text(name)
        written = np.flatnonzero(~text.str.fullmatch(_MISSING).to_numpy(bool))
        if isinstance(column.dtype, pd.CategoricalDtype) or not len(written):
            return "category"
        rows = written[:: len(written) // _SAMPLE_SIZE + 1]
        sample, typed = text.iloc[rows], typed_numbers(column.iloc[rows])
        numbers = _numbers(sample, typed, self.decimal)
        # Without a clock, `30 days` may as well name a category.
        numbers[is_duration(sample) & sample.str.contains(":").to_numpy(bool)] = 0
        distinct = numbers[~sample.duplicated().to_numpy(bool)]
        if max(_share_parsed(numbers), _share_parsed(distinct)) > 0.5:
            return "number"
        if _share_parsed(_numbers(sample, typed, "," if self.decimal == "." else ".")) > 0.5:
            return "number"  # with the other decimal mark, so `values` will raise an error
        dates, times = (
            _share_parsed(parse_dates(sample, "day-first")),
            _share_parsed(parse_times(sample)),
        )
        if max(dates, times) < 0.5:
            return "category"
        return "date" if dates >= times else "time"

    def text(self, name: str) -> pd.Series:
        """Returns the cells as text, which is empty where one is missing."""
        text = as_text(self.column(name))
        if not self.na:
            return text
        return text.mask(text.str.lower().isin([token.lower() for token in self.na]), "")

    def written(self, name: str) -> pd.Series:
        """Returns the text of the cells that would not be missing among numbers or dates."""
        return self._without_missing(self.text(name))

    def categories(self, name: str, keep_case: bool = False) -> pd.Series:
        """Returns each cell's category, which is empty where it is missing."""
        return as_categories(self.text(name), keep_case)

    def indices(self, name: str, levels: Levels, keep_case: bool) -> Array:
        """Returns the index of each cell's category, or −1 if it is none of the levels."""
        places, texts = distinct_texts(self.column(name))
        return np.array([levels.index(self.category(t, keep_case)) for t in texts], int)[places]

    def category(self, text: str, keep_case: bool) -> str:
        return "" if self._means_missing(text) else category_of(text, keep_case)

    def is_empty(self, name: str) -> bool:
        """Whether there are cells, and all are missing."""
        if not len(column := self.column(name)):
            return False
        first = column.array[0]  # which usually settles it
        if isinstance(first, str | Real) and first == first and not self._means_missing(str(first)):
            return False
        return bool((self.text(name) == "").all())

    def _means_missing(self, text: str) -> bool:
        return text.strip().lower() in ("", *map(str.lower, self.na))

    def holds_durations(self, name: str) -> bool:
        column = self.column(name)
        if _kind_of_dtype(column):
            return column.dtype.kind == "m"
        text = self.text(name)
        durations = int(is_duration(text).sum())
        return durations > 0 and 2 * durations > len(self._without_missing(text))

    def zoned(self, name: str) -> bool | None:
        """Whether a column's dates have a time zone. None if it has no date; a mix is an error."""
        column = self.column(name)
        if _kind_of_dtype(column) == "date":
            known = column.dropna()
            return getattr(known.iloc[0], "tzinfo", None) is not None if len(known) else None
        text = self.written(name)
        zoned = has_zone(text)
        if zoned.any() and not zoned.all():
            raise TableError(
                f"{name!r} mixes dates with a time zone, such as {text[zoned].iloc[0][:40]!r}, and"
                f" without one, such as {text[~zoned].iloc[0][:40]!r}. Give all of them a zone."
            )
        return bool(zoned.any()) if len(text) else None

    def date_order(self, name: str, fallback: DateOrder | None = None) -> DateOrder | None:
        """Returns the order of day and month in a column of text."""
        if _kind_of_dtype(self.column(name)):
            return None
        text = self.text(name)
        if not self.dates:
            return date_order(text, fallback)
        # Only a date with a day above 12 can contradict the order that the user stated.
        unambiguous = text[text.str.match(r"(\d\d?\D)?(1[3-9]|[23]\d)\D")]
        if (detected := date_order(unambiguous, self.dates)) != self.dates:
            stated = Wording(
                python=self.dates, flags=f"--dates {self.dates}", keys=setting("dates", self.dates)
            )
            raise TableError(f"the dates of {name!r} are {detected}, not ", stated, ".")
        return self.dates

    def values(
        self, name: str, kind: Kind, order: DateOrder | None = None, last_year: int | None = None
    ) -> Array:
        """Returns a number for each cell, or NaN if it is missing. Any other cell is an error.

        Dates and times of day are in days, and durations in seconds.
        """
        column = self.column(name)
        if _kind_of_dtype(column) != kind:
            values = self._parse(name, kind, order, last_year)
        elif kind == "date":
            values = days_since_1970(column)
        elif column.dtype.kind == "m":
            values = seconds_in(column)
        else:
            values = column.to_numpy(float, copy=True)
        if kind == "number" and self.na:
            values = np.where(self._is_placeholder(values), np.nan, values)
        if (too_large := np.abs(values) > MAX_MAGNITUDE).any():
            raise TableError(
                f"{name!r} has an infinite value (or one beyond {MAX_MAGNITUDE:g}) in row"
                f" {column.index[too_large.argmax()]}. If it means missing, ",
                mark_as_missing(str(values[too_large][0])),
                ".",
            )
        return values

    def _parse(
        self, name: str, kind: Kind, order: DateOrder | None, last_year: int | None
    ) -> Array:
        text = self.text(name)
        if kind == "date":
            values = parse_dates(text, self.date_order(name, order) or "day-first", last_year)
        elif kind == "time":
            values = parse_times(text)
        else:
            typed = typed_numbers(self.column(name))
            values = _with_booleans(_numbers(text, typed, self.decimal), text)
            if self.holds_durations(name):  # a bare number among them has no unit, so it is refused
                values = seconds_in(text.where(is_duration(text)))
        if len(invalid := self._without_missing(text[np.isnan(values)])):
            cell = invalid.iloc[0][:40]
            noun = "duration" if kind == "number" and self.holds_durations(name) else kind
            raise TableError(
                f"{name!r} holds {noun}s, but row {invalid.index[0]} has {cell!r}."
                " Correct it or, if it means missing, ",
                mark_as_missing(cell, quoted=True),
                ".",
                _NUMBER_ADVICE if noun == "number" else "",
            )
        return values

    def _without_missing(self, text: pd.Series) -> pd.Series:
        text = text[~text.str.fullmatch(_MISSING)]
        return text[~self._is_placeholder(parse_numbers(text, "."))] if self.na else text

    def _is_placeholder(self, values: Array) -> Array:
        if not self.na:
            return np.zeros(len(values), bool)
        return np.isin(values, placeholders(self.na, self.decimal))


@lru_cache
def placeholders(na: tuple[str, ...], decimal: str) -> Array:
    tokens = pd.Series(na, dtype="string")
    return np.concatenate([parse_numbers(tokens, mark) for mark in {".", decimal}])


def _numbers(text: pd.Series, typed: Array, decimal: str) -> Array:
    """Parses numbers. The decimal mark does not apply to a cell that is `typed`."""
    values = parse_numbers(text, decimal)
    if decimal != "." and typed.any():
        values[typed] = parse_numbers(text[typed], ".")
    return values


def _with_booleans(numbers: Array, text: pd.Series) -> Array:
    """Reads true and false as 1 and 0, in a column that has no other numbers than those."""
    unread = np.isnan(numbers)
    if np.isin(numbers[~unread], (0, 1)).all():
        numbers[unread] = text[unread].str.lower().map(BOOLEANS).to_numpy(float, na_value=np.nan)
    return numbers


def _kind_of_dtype(column: pd.Series) -> Kind | None:
    if (kind := column.dtype.kind) == "M":
        return "date"
    if kind in "iufm":
        return "number"
    return "number" if is_numeric_dtype(column) and not is_bool_dtype(column) else None


def _share_parsed(values: Array) -> float:
    return float((~np.isnan(values)).mean())
