"""Parsing numbers as people write them."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.tables.options import TableError, Wording

VOTING_CELLS = 1000  # the first of each column that have a mark decide what it means
_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))"
_SPACE = "[ '’\u00a0\u202f]"
_SIGNS = "".join(sign for sign in map(chr, range(0x20000)) if unicodedata.category(sign) == "Sc")
_CURRENCY = rf"(?:[{_SIGNS}]|(?:US|AU?|CA?|HK|MX|NT|NZ|R|S)\$)"
_MARKS = {".": (r"\.", ","), ",": (",", r"\.")}  # patterns of the decimal and thousands marks


def parse_numbers(text: pd.Series, decimal: str) -> Array:
    """Returns the numbers, and NaN where a cell is not a number."""
    values = _parse_plain(text) if decimal == "." else np.full(len(text), np.nan)
    if (unread := np.isnan(values) & text.str.contains(r"\d|(?i:inf)").to_numpy(bool)).any():
        point, thousands = _MARKS[decimal]
        bare = _without_symbols(text[unread])
        is_percent = text[unread].str.endswith("%").to_numpy(bool)
        is_grouped = bare.str.fullmatch(_grouped(thousands, point))
        bare = bare.mask(is_grouped, bare.str.replace(thousands, "", regex=True))
        plain = bare.mask(bare.str.contains(thousands), "").str.replace(decimal, ".")
        values[unread] = _parse_plain(plain) / np.where(is_percent, 100, 1)
    return values


@dataclass(frozen=True)
class DecimalMark:
    mark: str
    guessed_for: str = ""  # a cell and its column, if nothing showed that its point is no thousand


def decimal_mark(
    columns: list[pd.Series], expected: str | None, separator: str | None = None
) -> DecimalMark:
    """Finds the decimal mark that most cells require. A cell such as `1,234` requires neither."""
    votes = dict.fromkeys(_MARKS, 0)
    ambiguous_cell, may_be_thousands = "", False
    for column in columns:
        if (marked := column[column.str.contains("[.,]")].head(VOTING_CELLS)).empty:
            continue
        marked = _without_symbols(marked)
        for decimal, (mark, other_mark) in _MARKS.items():
            pattern = rf"[+-]?(\d*|[1-9]\d{{0,2}}({other_mark}\d{{3}})+){mark}\d+([eE][+-]?\d+)?"
            as_decimal = marked.str.fullmatch(pattern)
            as_thousands = marked.str.fullmatch(_grouped(mark, other_mark))
            votes[decimal] += int((as_decimal & ~as_thousands).sum())
            if (ambiguous := marked[as_decimal & as_thousands]).size:
                ambiguous_cell = f"{ambiguous.iloc[0]!r} in {column.name!r}"
                # 1.234 is taken for a fraction, unless its column also has numbers such as 987, or
                # semicolons separate the cells, as they do where the decimal mark is a comma.
                may_be_thousands |= separator == ";"
                may_be_thousands |= decimal == "," or bool(column.str.fullmatch(r"-?\d{3}").any())
    found = max(votes, key=votes.__getitem__) if any(votes.values()) else expected
    if (found is None and may_be_thousands) or (ambiguous_cell and expected and found != expected):
        raise TableError(
            f"the mark of {ambiguous_cell} may set off decimals or thousands. ",
            Wording(
                python="Convert that column of the DataFrame to numbers.",
                flags="Give --decimal , or --decimal .",
                keys='Set decimal = "," or decimal = "." in [[data]].',
            ),
        )
    if expected is None:
        is_guess = found is None and separator not in (None, ",")
    else:  # a model expects a point even if its table had typed numbers, which show no mark
        is_guess = not any(votes.values()) and expected == "." and separator == ";"
    return DecimalMark(found or ".", ambiguous_cell if is_guess else "")


def _grouped(thousands: str, decimal: str) -> str:
    """The pattern of a number whose thousands are set off, also in the Indian way: 1,23,456."""
    whole = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    if thousands == ",":
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}"
    return rf"[+-]?({whole})({decimal}\d*)?"


def _without_symbols(text: pd.Series) -> pd.Series:
    """Removes currencies, percent signs and spaces, and turns `(5)` and `5-` into `-5`."""
    for pattern, replacement in (
        ("−", "-"),
        (rf"^([-+(]?){_CURRENCY}{_SPACE}?", r"\1"),
        (rf"{_SPACE}?({_CURRENCY}|%)$", ""),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
        (rf"{_SPACE}(\d{{3}})\b", r"\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _parse_plain(text: pd.Series) -> Array:
    numbers = text.where(text.str.fullmatch(_PLAIN)).astype("Float64")
    return numbers.to_numpy(float, na_value=np.nan, copy=True)
