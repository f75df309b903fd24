"""What a whole table decides about its cells, gathered part by part.

Some readings depend on a column's other cells, such as the order of day and month. A few rows hold
all the evidence for them, so a part that is read beside these witnesses is read as in the whole.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bdl_assets.core.arrays import Array
from bdl_assets.tables.categories import BOOLEANS
from bdl_assets.tables.dates import is_duration
from bdl_assets.tables.numbers import VOTING_CELLS
from bdl_assets.tables.typed import as_text, typed_numbers

_DAY_AND_MONTH = r"(\d\d?)([-/.])(\d\d?)[-/.]"


@dataclass
class Survey:
    inputs: Collection[str]  # the columns whose text will be read
    copied: Collection[str]  # those that will be written again
    na: tuple[str, ...]
    rows: int = 0
    witnesses: pd.DataFrame = field(default_factory=pd.DataFrame)
    _marked: dict[str, pd.Series] = field(default_factory=dict)

    def add(self, part: pd.DataFrame) -> None:
        rows = pd.concat([self.witnesses, part]) if self.rows else part
        self.rows += len(part)
        firsts = set()
        for name, column in rows.items():
            marks = [*_marks_of_types(column)] if name in (*self.inputs, *self.copied) else []
            if name in self.inputs and column.dtype.kind not in "iufMm":
                text = as_text(column)
                self._add_marked(name, part[name], text.iloc[len(rows) - len(part) :])
                marks += _marks_of_text(text.mask(text.str.lower().isin(self._missing), ""))
            firsts |= {mark.argmax() for mark in marks if mark.any()}
        self.witnesses = rows.iloc[sorted(firsts)]

    @property
    def marked(self) -> pd.DataFrame:
        """The cells that decide the decimal mark. They are too many to be witnesses."""
        return pd.DataFrame(self._marked)

    def beside_witnesses(self, part: pd.DataFrame) -> tuple[pd.DataFrame, slice]:
        """The rows of both in the file's order, and the place of the part among them."""
        if len(part) == self.rows:
            return part, slice(None)
        numbers = self.witnesses.index
        before, after = (
            self.witnesses[numbers < part.index[0]],
            self.witnesses[numbers > part.index[-1]],
        )
        return pd.concat([before, part, after]), slice(len(before), len(before) + len(part))

    @property
    def _missing(self) -> list[str]:
        return [token.lower() for token in self.na]

    def _add_marked(self, name: str, column: pd.Series, text: pd.Series) -> None:
        known = self._marked.get(name, text[:0])
        if len(known) < VOTING_CELLS:
            found = text[text.str.contains("[.,]").to_numpy(bool) & ~typed_numbers(column)]
            self._marked[name] = pd.concat([known, found.head(VOTING_CELLS)], ignore_index=True)


def _marks_of_types(column: pd.Series) -> Iterator[Array]:
    """The first cell of each mark is a witness. These show a column's type and its precision."""
    yield (known := column.notna().to_numpy())
    if column.dtype.kind in "Mm":  # pandas writes all of them as finely as the finest
        clock = column.dt.tz_localize(None) if column.dtype.kind == "M" else column
        for unit in ("D", "s", "ms", "us"):
            yield known & (clock.to_numpy().astype(f"{column.dtype.kind}8[{unit}]") != clock).array
    elif infer_dtype(column) == "decimal":
        digits = column.astype("string").str.lstrip("-").str.len().fillna(0).to_numpy(int)
        yield digits == digits.max()


def _marks_of_text(text: pd.Series) -> Iterator[Array]:
    yield (text != "").to_numpy(bool)
    # One of these makes an error of a plain number in any part.
    yield is_duration(text)
    yield text.str.lower().isin(BOOLEANS).to_numpy(bool)
    if (is_date := text.str.match(_DAY_AND_MONTH).to_numpy(bool)).any():
        codes, starts = pd.factorize(text.where(is_date, "1.1.").str[:6])
        parts = pd.Series(starts).str.extract(_DAY_AND_MONTH)
        first, second = parts[0].astype(int), parts[2].astype(int)
        ambiguous = (first != second) & (np.maximum(first, second) <= 12)
        for mark in (first > 12, second > 12, ambiguous, parts[1] != "."):
            yield mark.to_numpy(bool)[codes]
        yield is_date
