"""Which spellings are one category."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from unicodedata import normalize

import numpy as np
import pandas as pd

from bdl_assets.core.identity import digest

CONCEALED = "\0"  # starts the hash that a model holds in the place of a rare level's name
BOOLEANS = {"false": 0, "true": 1}
_SPACES, _POINT_ZERO = re.compile(r"\s+"), re.compile(r"-?\d+\.0")
_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,](\d*?)0*)?")
_EXPONENT = re.compile(r"-?\d(\.\d+)?e[+-]\d\d?")
_INTERVAL = re.compile(r"([(\[])([^,]+), ?([^,]+)([)\]])")
_CLOCK = re.compile(r"(?i)(.*\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(z|[+-]\d\d:?\d\d)?")


def category_of(text: str, keep_case: bool) -> str:
    """Evens out Unicode forms, spaces and, unless it is kept, letter case."""
    text = normalize("NFKC", text)
    return _without_point_zero(_SPACES.sub(" ", text if keep_case else text.casefold()))


def as_categories(text: pd.Series, keep_case: bool) -> pd.Series:
    codes, distinct = text.factorize()
    categories = pd.array([category_of(each, keep_case) for each in distinct.tolist()], "string")
    return pd.Series(categories.take(codes), text.index, name=text.name)


def merged_spellings(text: pd.Series, keep_case: bool) -> list[list[str]]:
    """Returns the spellings of each category that has several."""
    spellings = text.drop_duplicates().map(_without_point_zero).drop_duplicates().sort_values()
    categories = as_categories(spellings, keep_case)
    shared = categories.duplicated(keep=False).to_numpy(bool)
    groups = spellings[shared].groupby(categories[shared].to_numpy())
    return [group.tolist() for _, group in groups]


def concealed(label: str) -> str:
    return CONCEALED + digest(value_of(label).encode(errors="replace"))


class Levels:
    """Finds labels among categories.

    Programs rewrite cells: `02134` comes back as `2134`, and `True` as `1`. So a label that is not
    a category itself is the one category with the same value, if there is exactly one.
    """

    def __init__(self, categories: Sequence[str]) -> None:
        self._exact = {category: index for index, category in enumerate(categories)}

    def index(self, label: str) -> int:
        """It is −1 for a label that is none of them."""
        if label in self._exact:
            return self._exact[label]
        matches = self._by_value.get(value_of(label)) or self._by_value.get(concealed(label), [])
        return matches[0] if len(matches) == 1 else -1

    @cached_property
    def _by_value(self) -> dict[str, list[int]]:
        by_value = defaultdict(list)
        for category, index in self._exact.items():
            by_value[value_of(category)].append(index)
        return by_value


def value_of(label: str) -> str:
    """One spelling for all the ways to write a number, a boolean, a moment or an interval."""
    if interval := _INTERVAL.fullmatch(label):
        opening, low, high, closing = interval.groups()
        return f"{opening}{value_of(low)}, {value_of(high)}{closing}"
    if _EXPONENT.fullmatch(label):
        label = f"{Decimal(label):f}"
    if label.lower() in BOOLEANS:
        return str(BOOLEANS[label.lower()])
    if len(label) < 100 and (number := _NUMBER.fullmatch(label)):
        sign, whole, fraction = number.groups()
        if fraction and len(whole) < 8 and len(fraction) > 8:  # perhaps a widened float32
            wide = float(f"{whole}.{fraction}")
            if float(narrow := np.float32(wide)) == wide:
                whole, fraction = np.format_float_positional(narrow).split(".")
        # In `1,000` the comma may set off thousands.
        if not re.search(r",\d{3}$", label):
            return f"{sign}{whole}.{fraction}" if fraction else f"{sign}{whole}"
    if clock := _CLOCK.fullmatch(label):  # a column is written as finely as its finest cell
        moment, fraction, zone = clock.groups("")
        zone = "+0000" if zone in ("z", "Z") else zone.replace(":", "")
        label = re.sub(r"(?<=\d)[tT](?=\d)", " ", moment) + fraction + zone
    return label.removesuffix(" 00:00:00")


def _without_point_zero(text: str) -> str:
    # One missing value makes pandas hold integer codes as floats.
    return text[:-2] if _POINT_ZERO.fullmatch(text) else text
