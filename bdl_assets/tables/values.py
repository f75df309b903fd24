"""What the cells of a column mean: numbers, dates, times of day or categories."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from bdl_assets.core.arrays import Array
from bdl_assets.tables.dates import date_order, days_since_1970, parse_dates, parse_times
from bdl_assets.tables.numbers import decimal_mark, parse_numbers
from bdl_assets.tables.options import (
    DateOrder,
    Reading,
    TableError,
    Wording,
    mark_as_missing,
    setting,
)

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

    @classmethod
    def of(cls, frame: pd.DataFrame, reading: Reading, decimal: str | None = None) -> Self:
        """`decimal` is the mark to use if neither the reading nor the cells decide it."""
        texts = [_as_text(column) for _, column in frame.items() if _kind_of_dtype(column) is None]
        mark = reading.decimal or decimal_mark(texts, decimal)
        return cls(frame=frame, decimal=mark, na=reading.na, dates=reading.dates)

    def kind(self, name: str) -> Kind:
        """Returns the kind of most of the column's cells, or of most of its distinct values."""
        if kind := _kind_of_dtype(self.frame[name]):
            return kind
        written = self._text(name)
        text = written[~written.str.fullmatch(_MISSING)]
        if isinstance(self.frame[name].dtype, pd.CategoricalDtype) or text.empty:
            return "category"
        sample = text.iloc[:: len(text) // _SAMPLE_SIZE + 1]
        numbers = [parse_numbers(part, self.decimal) for part in (sample, sample.drop_duplicates())]
        if max(map(_share_parsed, numbers)) > 0.5:
            return "number"
        if _share_parsed(parse_numbers(sample, "," if self.decimal == "." else ".")) > 0.5:
            return "number"  # with the other decimal mark, so `values` will raise an error
        dates, times = (
            _share_parsed(parse_dates(sample, "day-first")),
            _share_parsed(parse_times(sample)),
        )
        if max(dates, times) < 0.5:
            return "category"
        return "date" if dates >= times else "time"

    def categories(self, name: str) -> pd.Series:
        """Returns the cells in lower case, with an empty string where one is missing."""
        text = (
            self._text(name)
            .str.normalize("NFKC")
            .str.casefold()
            .str.replace(r"\s+", " ", regex=True)
        )
        # One missing value makes pandas hold integer codes as floats.
        return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)

    def date_order(self, name: str, fallback: DateOrder | None = None) -> DateOrder | None:
        """Returns the order of day and month in a column of text."""
        if _kind_of_dtype(self.frame[name]):
            return None
        text = self._text(name)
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

    def values(self, name: str, kind: Kind, order: DateOrder | None = None) -> Array:
        """Returns a number for each cell, or NaN if it is missing. Any other cell is an error."""
        column = self.frame[name]
        if _kind_of_dtype(column) != kind:
            values = self._parse(name, kind, order)
        elif kind == "date":
            values = days_since_1970(column)
        else:
            values = column.to_numpy(float, na_value=np.nan)
        if kind == "number" and self.na:
            tokens = pd.Series(self.na, dtype="string")
            placeholders = [parse_numbers(tokens, mark) for mark in {".", self.decimal}]
            values = np.where(np.isin(values, placeholders), np.nan, values)
        if (too_large := np.abs(values) > MAX_MAGNITUDE).any():
            raise TableError(
                f"{name!r} has an infinite value (or one beyond {MAX_MAGNITUDE:g}) in row"
                f" {column.index[too_large.argmax()]}. If it means missing, ",
                mark_as_missing(str(values[too_large][0])),
                ".",
            )
        return values

    def _parse(self, name: str, kind: Kind, order: DateOrder | None) -> Array:
        text = self._text(name)
        if kind == "date":
            values = parse_dates(text, self.date_order(name, order) or "day-first")
        elif kind == "time":
            values = parse_times(text)
        else:
            values = parse_numbers(text, self.decimal)
        unparsed = text[np.isnan(values)]
        if len(invalid := unparsed[~unparsed.str.fullmatch(_MISSING)]):
            cell = invalid.iloc[0][:40]
            raise TableError(
                f"{name!r} holds {kind}s, but row {invalid.index[0]} has {cell!r}."
                " Correct it or, if it means missing, ",
                mark_as_missing(cell, quoted=True),
                ".",
                _NUMBER_ADVICE if kind == "number" else "",
            )
        return values

    def _text(self, name: str) -> pd.Series:
        text = _as_text(self.frame[name])
        return text.mask(text.str.lower().isin([token.lower() for token in self.na]), "")


def _as_text(column: pd.Series) -> pd.Series:
    try:
        return column.astype("string").fillna("").str.strip()
    except UnicodeError as error:
        raise TableError(
            f"{column.name!r} holds binary data. ",
            Wording(
                python="Drop it from the DataFrame.",
                flags="Leave it out with --drop.",
                keys="Leave it out with drop in [[data]].",
            ),
        ) from error


def _kind_of_dtype(column: pd.Series) -> Kind | None:
    if is_datetime64_any_dtype(column):
        return "date"
    return "number" if is_numeric_dtype(column) and not is_bool_dtype(column) else None


def _share_parsed(values: Array) -> float:
    return float((~np.isnan(values)).mean())
