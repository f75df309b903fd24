"""Numbers as people write them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError

_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))"
_SPACE = "[ '’\u00a0\u202f]"
_CURRENCY = "[$€£¥]"
_MARKS = {".": (r"\.", ","), ",": (",", r"\.")}  # the decimal mark and the other, as patterns


def parse_numbers(text: pd.Series, decimal: str) -> Array:
    """NaN where a cell is no number."""
    values = _cast(text) if decimal == "." else np.full(len(text), np.nan)
    if (rest := np.isnan(values) & (text != "").to_numpy(bool)).any():
        bare, (mark, other) = _bare(text[rest]), _MARKS[decimal]
        percent = text[rest].str.endswith("%").to_numpy(bool)
        grouped = bare.str.fullmatch(_grouped(other, mark))
        bare = bare.mask(grouped, bare.str.replace(other, "", regex=True))
        plain = bare.mask(bare.str.contains(other), "").str.replace(decimal, ".")
        values[rest] = _cast(plain) / np.where(percent, 100, 1)
    return values


def decimal_mark(columns: list[pd.Series], expected: str | None) -> str:
    """The mark that most cells can only be read with. `1,234` alone settles nothing."""
    votes, doubtful, suspicious = dict.fromkeys(_MARKS, 0), "", False
    for column in columns:
        marked = _bare(column[column.str.contains("[.,]")].head(1000))
        for decimal, (mark, other) in _MARKS.items():
            whole = rf"[+-]?(\d*|[1-9]\d{{0,2}}({other}\d{{3}})+){mark}\d+([eE][+-]?\d+)?"
            fraction = marked.str.fullmatch(whole)
            thousands = marked.str.fullmatch(_grouped(mark, other))
            votes[decimal] += int((fraction & ~thousands).sum())
            if (either := marked[fraction & thousands]).size:
                doubtful = f"{either.iloc[0]!r} in {column.name!r}"
                # 1.234 is a fraction, unless it stands beside the likes of 987.
                suspicious |= decimal == "," or bool(column.str.fullmatch(r"-?\d{3}").any())
    found = max(votes, key=votes.__getitem__) if any(votes.values()) else expected
    if (found is None and suspicious) or (doubtful and expected and found != expected):
        raise InputError(
            f"the mark of {doubtful} may set off decimals or thousands. Give --decimal , or"
            " --decimal ."
        )
    return found or "."


def _grouped(thousands: str, decimal: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({decimal}\d*)?"


def _bare(text: pd.Series) -> pd.Series:
    """Without a currency, a percent sign, accountants' brackets or spaces between thousands."""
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


def _cast(text: pd.Series) -> Array:
    cells = pa.array(text, pa.large_string())
    numbers = pc.if_else(pc.match_substring_regex(cells, f"^{_PLAIN}$"), cells, None)
    return np.array(pc.cast(numbers, pa.float64()).to_numpy(zero_copy_only=False))
