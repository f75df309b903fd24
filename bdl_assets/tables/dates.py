"""Dates, and times of day, as people write them. Both become a number of days."""

import warnings

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import DateOrder

_CLOCK = r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))? ?([AaPp][Mm])?"
_THEN = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}(?:-\d\d|[-/.]\d{{1,2}}[-/.]\d{{1,2}}){_THEN}"
_YEAR_LAST = rf"(\d{{1,2}})([-/.])(\d{{1,2}})[-/.](?:\d{{4}}|\d\d){_THEN}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_NAMED = (
    rf"(?:[A-Za-z]+, )?(?:{_DAY}[-/. ]+{_MONTH}[-/., ]+(?:\d\d)?"
    rf"|{_MONTH}[-/. ]+{_DAY}[-/, ]+(?:\d\d)?"
    rf"|{_MONTH}[-/. ]+\d\d)\d\d{_THEN}"
)


def parse_dates(text: pd.Series, order: DateOrder) -> Array:
    """Days since 1970, in UTC where a zone is given; NaN where a cell is no date."""
    days = np.full(len(text), np.nan)
    for pattern, day_first in (
        (_YEAR_FIRST, False),
        (f"(?:{_YEAR_LAST}|{_NAMED})", order == "day-first"),
    ):
        if (these := text.str.fullmatch(pattern).to_numpy(bool)).any():
            with warnings.catch_warnings(action="ignore"):  # an unknown zone is left as it is
                stamps = pd.to_datetime(
                    text[these], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
                )
            days[these] = days_of(stamps)
    return days


def days_of(stamps: pd.Series) -> Array:
    since = pd.to_datetime(stamps, utc=True).dt.tz_localize(None).dt.as_unit("us") - pd.Timestamp(
        "1970"
    )
    return (since / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def date_order(text: pd.Series, expected: DateOrder | None) -> DateOrder | None:
    """As the column shows it, or as expected. Where the order matters, they must not disagree."""
    dates = text[text.str.fullmatch(_YEAR_LAST)].drop_duplicates()
    parts = dates.str.extract(_YEAR_LAST)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() and (second > 12).any():
        examples = f"{dates[first > 12].iloc[0]!r} and {dates[second > 12].iloc[0]!r}"
        raise InputError(f"{text.name!r} mixes two orders of day and month: {examples}.")
    shown: DateOrder | None = None
    if (first > 12).any() or (second > 12).any():
        shown = "day-first" if (first > 12).any() else "month-first"
    elif expected is None and len(dates) and (parts[1] == ".").all():
        shown = "day-first"
    either = dates[(first != second) & (first <= 12) & (second <= 12)]
    if len(either) and len({shown, expected} - {None}) != 1:
        raise InputError(
            f"{either.iloc[0]!r} in {text.name!r} may begin with the day or the month."
            " Give --dates day-first or --dates month-first."
        )
    return shown or expected


def parse_times(text: pd.Series) -> Array:
    """The share of the day that has passed; NaN where a cell is no time."""
    days, these = np.full(len(text), np.nan), text.str.fullmatch(_CLOCK).to_numpy(bool)
    parts = text[these].str.extract(_CLOCK).fillna("0")
    hours, minutes, seconds = (parts[i].str.replace(",", ".").astype(float) for i in range(3))
    half = parts[3].str.lower()
    hours = hours.where(half == "0", hours % 12 + 12 * (half == "pm").astype(int))
    share = (hours + minutes / 60 + seconds / 3600) / 24
    days[these] = share.where((share <= 1) & (minutes < 60) & (seconds < 61))
    return days
