"""Which spellings are one category."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import digest

CONCEALED = "\0"  # starts the hash that a model holds in the place of a rare level's name
BOOLEANS = {"false": 0, "true": 1}
_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,](\d*?)0*)?")
_EXPONENT = re.compile(r"-?\d(\.\d+)?e[+-]\d\d?")
_INTERVAL = re.compile(r"([(\[])([^,]+), ?([^,]+)([)\]])")
_CLOCK = re.compile(r"(?i)(.*\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(z|[+-]\d\d:?\d\d)?")


def as_categories(text: pd.Series, keep_case: bool) -> pd.Series:
    """Evens out Unicode forms, spaces and, unless it is kept, letter case."""
    text = text.str.normalize("NFKC")
    if not keep_case:
        text = text.str.casefold()
    return _without_point_zero(text.str.replace(r"\s+", " ", regex=True))


def merged_spellings(text: pd.Series, keep_case: bool) -> list[list[str]]:
    """Returns the spellings of each category that has several."""
    spellings = _without_point_zero(text).drop_duplicates().sort_values()
    categories = as_categories(spellings, keep_case)
    shared = categories.duplicated(keep=False).to_numpy(bool)
    groups = spellings[shared].groupby(categories[shared].to_numpy())
    return [group.tolist() for _, group in groups]


def concealed(label: str) -> str:
    return CONCEALED + digest(_value(label).encode(errors="replace"))


def category_indices(labels: pd.Series, categories: Sequence[str]) -> Array:
    """Returns each label's index among the categories, or −1 if it is none of them.

    Programs rewrite cells: `02134` comes back as `2134`, and `True` as `1`. So a label that is not
    a category itself is the one category with the same value, if there is exactly one.
    """
    codes, distinct = pd.factorize(labels)
    exact, by_value = _lookups(tuple(categories))
    indices = []
    for label in distinct:
        matches = by_value.get(_value(label)) or by_value.get(concealed(label), [])
        indices.append(exact.get(label, matches[0] if len(matches) == 1 else -1))
    return np.array(indices, int)[codes]


@lru_cache(maxsize=64)
def _lookups(categories: tuple[str, ...]) -> tuple[dict[str, int], dict[str, list[int]]]:
    by_value = defaultdict(list)
    for index, category in enumerate(categories):
        by_value[_value(category)].append(index)
    return {category: index for index, category in enumerate(categories)}, by_value


def _value(label: str) -> str:
    """One spelling for all the ways to write a number, a boolean, a moment or an interval."""
    if interval := _INTERVAL.fullmatch(label):
        opening, low, high, closing = interval.groups()
        return f"{opening}{_value(low)}, {_value(high)}{closing}"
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


def _without_point_zero(text: pd.Series) -> pd.Series:
    # One missing value makes pandas hold integer codes as floats.
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
