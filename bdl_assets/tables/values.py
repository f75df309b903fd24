"""What the cells of a column mean: numbers, dates, times of day or categories."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.dates import date_order, days_of, parse_dates, parse_times
from bdl_assets.tables.numbers import decimal_mark, parse_numbers
from bdl_assets.tables.options import DateOrder, Reading

Kind = Literal["number", "date", "time", "category"]
LARGEST = 1e100  # squares of larger numbers overflow
_SAMPLE = 500
# Among categories these may be meant: `None` is a fine kind of garage.
_NO_VALUE = r"(?i:[^\w%$€£¥]*|#?n/?a|n\.a\.?|nan|nat|null|none|nil|missing|unknown|#[a-z/0]+[!?])"


@dataclass(frozen=True)
class Cells:
    """A table, and how its text is to be read."""

    frame: pd.DataFrame
    decimal: str
    na: tuple[str, ...]
    dates: DateOrder | None

    @classmethod
    def of(cls, frame: pd.DataFrame, reading: Reading, decimal: str | None = None) -> Self:
        """`decimal` serves if neither the reading nor the cells settle the mark."""
        texts = [_text(column) for _, column in frame.items() if _typed(column) is None]
        mark = reading.decimal or decimal_mark(texts, decimal)
        return cls(frame, mark, reading.na, reading.dates)

    def kind(self, name: str) -> Kind:
        """What most of its cells, or its different values, are. The rest are then errors."""
        if typed := _typed(self.frame[name]):
            return typed
        written = self._text(name)
        text = written[~written.str.fullmatch(_NO_VALUE)]
        if isinstance(self.frame[name].dtype, pd.CategoricalDtype) or text.empty:
            return "category"
        sample = text.iloc[:: len(text) // _SAMPLE + 1]
        numbers = [parse_numbers(part, self.decimal) for part in (sample, sample.drop_duplicates())]
        if max(map(_share, numbers)) > 0.5:
            return "number"
        if _share(parse_numbers(sample, "," if self.decimal == "." else ".")) > 0.5:
            return "number"  # with the other decimal mark, which reading it will say
        dates, times = _share(parse_dates(sample, "day-first")), _share(parse_times(sample))
        return "category" if max(dates, times) < 0.5 else "date" if dates >= times else "time"

    def categories(self, name: str) -> pd.Series:
        """In lower case; empty where missing."""
        text = (
            self._text(name)
            .str.normalize("NFKC")
            .str.casefold()
            .str.replace(r"\s+", " ", regex=True)
        )
        return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)  # a gap makes codes floats

    def order(self, name: str, fallback: DateOrder | None = None) -> DateOrder | None:
        if _typed(self.frame[name]):
            return None
        text = self._text(name)
        if self.dates:  # only a date that can be read one way may contradict it
            shown = date_order(text[text.str.match(r"(\d\d?\D)?(1[3-9]|[23]\d)\D")], self.dates)
            if shown != self.dates:
                raise InputError(f"the dates of {name!r} are {shown}, not --dates {self.dates}.")
        return self.dates or date_order(text, fallback)

    def values(self, name: str, kind: Kind, order: DateOrder | None = None) -> Array:
        """NaN where missing. A cell that is neither missing nor of the kind is an error."""
        column = self.frame[name]
        if _typed(column) == kind:
            values = days_of(column) if kind == "date" else column.to_numpy(float, na_value=np.nan)
        else:
            text = self._text(name)
            if kind == "date":
                values = parse_dates(text, self.order(name, order) or "day-first")
            else:
                values = parse_times(text) if kind == "time" else parse_numbers(text, self.decimal)
            unread = text[np.isnan(values)]
            if len(strays := unread[~unread.str.fullmatch(_NO_VALUE)]):
                mark = " See also --decimal, and --category." * (kind == "number")
                raise InputError(
                    f"{name!r} holds {kind}s, but row {strays.index[0]} has"
                    f" {strays.iloc[0][:40]!r}."
                    f" Correct it or, if it means missing, give --na {strays.iloc[0][:40]!r}.{mark}"
                )
        if kind == "number" and self.na:
            tokens = pd.Series(self.na, dtype="string")
            meant = [parse_numbers(tokens, mark) for mark in {".", self.decimal}]
            values = np.where(np.isin(values, meant), np.nan, values)
        if (wild := np.abs(values) > LARGEST).any():
            raise InputError(
                f"{name!r} has an infinite value (or one beyond {LARGEST:g}) in row"
                f" {column.index[wild.argmax()]}. If it means missing, give --na {values[wild][0]}."
            )
        return values

    def _text(self, name: str) -> pd.Series:
        text = _text(self.frame[name])
        return text.mask(text.str.lower().isin([token.lower() for token in self.na]), "")


def _text(column: pd.Series) -> pd.Series:
    try:
        return column.astype("string").fillna("").str.strip()
    except UnicodeError as error:
        raise InputError(f"{column.name!r} holds binary data. Leave it out with --drop.") from error


def _typed(column: pd.Series) -> Kind | None:
    if is_datetime64_any_dtype(column):
        return "date"
    return "number" if is_numeric_dtype(column) and not is_bool_dtype(column) else None


def _share(values: Array) -> float:
    return float((~np.isnan(values)).mean())
