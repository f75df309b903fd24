"""Parsing dates and times of day as people write them. Both become a number of days."""

import warnings

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import DateOrder, TableError, Wording

_CLOCK = r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))? ?([AaPp][Mm])?"
_OPTIONAL_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}(?:-\d\d|[-/.]\d{{1,2}}[-/.]\d{{1,2}}){_OPTIONAL_TIME}"
_YEAR_LAST = rf"(\d{{1,2}})([-/.])(\d{{1,2}})[-/.](?:\d{{4}}|\d\d){_OPTIONAL_TIME}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_WITH_MONTH_NAME = (
    rf"(?:[A-Za-z]+, )?(?:{_DAY}[-/. ]+{_MONTH}[-/., ]+(?:\d\d)?"
    rf"|{_MONTH}[-/. ]+{_DAY}[-/, ]+(?:\d\d)?"
    rf"|{_MONTH}[-/. ]+\d\d)\d\d{_OPTIONAL_TIME}"
)


def parse_dates(text: pd.Series, order: DateOrder) -> Array:
    """Returns days since 1970, in UTC if a cell has a zone, and NaN if it is not a date."""
    days = np.full(len(text), np.nan)
    for pattern, day_first in (
        (_YEAR_FIRST, False),
        (f"(?:{_YEAR_LAST}|{_WITH_MONTH_NAME})", order == "day-first"),
    ):
        if (matches := text.str.fullmatch(pattern).to_numpy(bool)).any():
            with warnings.catch_warnings(action="ignore"):  # an unknown zone is left as it is
                timestamps = pd.to_datetime(
                    text[matches], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
                )
            days[matches] = days_since_1970(timestamps)
    return days


def days_since_1970(timestamps: pd.Series) -> Array:
    utc = pd.to_datetime(timestamps, utc=True).dt.tz_localize(None).dt.as_unit("us")
    return ((utc - pd.Timestamp("1970")) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def date_order(text: pd.Series, expected: DateOrder | None) -> DateOrder | None:
    """Returns the order of day and month that the column shows, or else the expected one.

    If any date can be read both ways, an order must be known, and the two must not disagree.
    """
    dates = text[text.str.fullmatch(_YEAR_LAST)].drop_duplicates()
    parts = dates.str.extract(_YEAR_LAST)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() and (second > 12).any():
        examples = f"{dates[first > 12].iloc[0]!r} and {dates[second > 12].iloc[0]!r}"
        raise InputError(f"{text.name!r} mixes two orders of day and month: {examples}.")
    detected: DateOrder | None = None
    if (first > 12).any() or (second > 12).any():
        detected = "day-first" if (first > 12).any() else "month-first"
    elif expected is None and len(dates) and (parts[1] == ".").all():
        detected = "day-first"
    ambiguous = dates[(first != second) & (first <= 12) & (second <= 12)]
    if len(ambiguous) and len({detected, expected} - {None}) != 1:
        raise TableError(
            f"{ambiguous.iloc[0]!r} in {text.name!r} may begin with the day or the month. ",
            Wording(
                python="Convert that column of the DataFrame with pd.to_datetime(format=...).",
                flags="Give --dates day-first or --dates month-first.",
                keys='Set dates = "day-first" or dates = "month-first" in [[data]].',
            ),
        )
    return detected or expected


def parse_times(text: pd.Series) -> Array:
    """Returns the fraction of the day that has passed, and NaN if a cell is not a time."""
    days, matches = np.full(len(text), np.nan), text.str.fullmatch(_CLOCK).to_numpy(bool)
    parts = text[matches].str.extract(_CLOCK).fillna("0")
    hours, minutes, seconds = (parts[i].str.replace(",", ".").astype(float) for i in range(3))
    am_pm = parts[3].str.lower()
    hours = hours.where(am_pm == "0", hours % 12 + 12 * (am_pm == "pm").astype(int))
    fraction = (hours + minutes / 60 + seconds / 3600) / 24
    days[matches] = fraction.where((fraction <= 1) & (minutes < 60) & (seconds < 61))
    return days
