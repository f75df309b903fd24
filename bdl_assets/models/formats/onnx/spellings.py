"""Which spellings are one category, as in `tables.categories`, on code points."""

from functools import cache

import numpy as np
import pandas as pd

from bdl_assets.models.formats.onnx.characters import (
    among,
    casefolded,
    compacted,
    count,
    fingerprint,
    fingerprints,
    normalised,
    positions,
    shifted,
    so_far,
)
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.tables.categories import BOOLEANS, as_categories

# The model rewrites these before it compares values, and `values` does not: time stamps with a T,
# a fraction, a zone or midnight, and numbers with an exponent or with a fraction of many digits.
UNREAD = (
    r"(?is)\W*(.*\dt\d.*:\d\d:\d\d|.*\W00:00:00|.*\d\d:\d\d:\d\d(\.\d+|(\.\d+)?(z|[+-]\d\d:?\d\d))"
    r"|([(\[](.*, ?)?)?(-?\d(\.\d+)?e[+-]\d\d?|[+-]?\d+[.,]\d{8,}[1-9]0*)((,.*)?[)\]])?)\W*"
)
_SPACES = [character for character in map(chr, range(0x3001)) if character.isspace()]
_DIGITS = "0123456789"


def stripped(text: Tensor) -> Tensor:
    filled = (text > 0) & ~among(text, _SPACES)
    return compacted(text.where(so_far(filled) * so_far(filled, reverse=True) > 0, 0))


def categories(text: Tensor, keep_case: Tensor) -> Tensor:
    """`keep_case` is [string, 1]."""
    text = normalised(text)
    text = compacted(concat([text.where(keep_case, 0), casefolded(text.mask(keep_case, 0))], 1))
    text = text.mask(among(text, _merged_spaces()), ord(" "))
    text = compacted(text.mask(text.equals(ord(" ")) & shifted(text, 1).equals(ord(" ")), 0))
    ending = positions(text) >= count(text > 0) - 2
    point_zero = text.equals(ord(".")) & shifted(text, -1).equals(ord("0")) & ending
    is_whole = _is_number(text) & (count(point_zero) > 0) & ~text[:, :1].equals(ord("+"))
    return text.mask(is_whole & ending, 0)


@cache
def _merged_spaces() -> list[str]:
    merged = as_categories(pd.Series(_SPACES, dtype="string"), keep_case=True)
    return [space for space, form in zip(_SPACES, merged, strict=True) if form == " "]


def values(text: Tensor) -> Tensor:
    """One spelling for all the ways to write a number, a boolean or an interval."""
    at, length, comma = positions(text), count(text > 0), text.equals(ord(","))
    opening, closing = at.equals(0) & among(text, "(["), at.equals(length - 1) & among(text, ")]")
    inner, is_high = (at > 0) & (at < length - 1) & ~comma, so_far(comma) > 0
    spacer = text.equals(ord(" ")) & shifted(text, 1).equals(ord(",")) & (at < length - 2)
    ends = [text.where(inner & ~is_high, 0), text.where(inner & is_high & ~spacer, 0)]
    is_interval = count(opening | closing).equals(2) & count(comma).equals(1)
    is_interval = is_interval & (count(ends[0] > 0) * count(ends[1] > 0) > 0)
    rewritten = _plain_values(compacted(concat([text, *ends]))).reshape(3, text.size(), -1)
    whole, low, high = (rewritten.take(part) for part in range(3))
    between = length * 0 + [ord(","), ord(" ")]
    interval = concat([text.where(opening, 0), low, between, high, text.where(closing, 0)], 1)
    return compacted(concat([interval.where(is_interval, 0), whole.mask(is_interval, 0)], 1))


def _plain_values(text: Tensor) -> Tensor:
    at, length, mark = positions(text), count(text > 0), among(text, ".,")
    sets_off_thousands = count(text.equals(ord(",")) & at.equals(length - 4)) > 0
    is_number = _is_number(text) & (length < 100) & ~sets_off_thousands
    zero, significant, after = text.equals(ord("0")), among(text, _DIGITS[1:]), so_far(mark) > 0
    leading = zero & ~after & so_far(significant).equals(0) & among(shifted(text, -1), _DIGITS)
    trailing = after & so_far(significant, reverse=True).equals(0)
    number = text.mask(mark, ord(".")).mask(leading | trailing | text.equals(ord("+")), 0)
    lower = (text + 32).where((text >= ord("A")) & (text <= ord("Z")), text)
    digits = {fingerprint(word, 0): ord(str(value)) for word, value in BOOLEANS.items()}
    digit = fingerprints(lower, length * 0).look_up(digits, 0)
    return number.where(is_number, text).mask(digit > 0, digit * at.equals(0).cast(np.int64))


def _is_number(text: Tensor) -> Tensor:
    """Whether each is digits after its signs, with at most one decimal mark after the first."""
    at, digit, mark = positions(text), among(text, _DIGITS), among(text, ".,")
    plus = text.equals(ord("+")) & at.equals(0)
    sign = plus | (text.equals(ord("-")) & at.equals(count(plus)))
    has_whole = count(digit & so_far(mark).equals(0)) > 0
    return count((text > 0) & ~(digit | mark | sign)).equals(0) & (count(mark) < 2) & has_whole
