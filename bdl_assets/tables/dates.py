"""Parsing dates, times of day and durations as people write them."""

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import DateOrder, TableError, Wording
from bdl_assets.tables.zones import with_offsets

_CLOCK = r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))? ?([AaPp][Mm])?"
_OPTIONAL_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}(?:-\d\d|[-/.]\d{{1,2}}[-/.]\d{{1,2}}){_OPTIONAL_TIME}"
_YEAR_LAST = rf"(\d{{1,2}})([-/.])(\d{{1,2}})[-/.](?:\d{{4}}|\d\d){_OPTIONAL_TIME}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DAY_AND_MONTH_NAME = (
    rf"(?:[A-Za-z]+, )?(?:{_DAY}[-/. ]+{_MONTH}[-/., ]+|{_MONTH}[-/. ]+{_DAY}[-/, ]+)"
)
_WITH_MONTH_NAME = (
    rf"(?:{_DAY_AND_MONTH_NAME}|(?:[A-Za-z]+, )?{_MONTH}[-/. ]+)\d{{4}}{_OPTIONAL_TIME}"
)
_SHORT_YEAR = rf"(\d{{1,2}}[-/.]\d{{1,2}}[-/.]|{_DAY_AND_MONTH_NAME})(\d\d)({_OPTIONAL_TIME})"
_YEAR = r"(?:1[89]|2[01])\d\d"
_DURATION = r"-?\d{1,5} days?(?:,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?)?"
# The years that the hundred years of two digits may end in. A tie goes to the latest.
_LAST_YEARS = range(2049, 1998, -1)


def parse_dates(text: pd.Series, order: DateOrder, last_year: int | None = None) -> Array:
    """Returns days since 1970, in UTC if a cell has a zone, and NaN if it is not a date.

    A year of two digits lies in the hundred years up to `last_year`. Without one, they are the
    hundred in which these cells lie closest together.
    """
    days = np.full(len(text), np.nan)
    if not text.str.contains(r"\d\d").any():  # no cell has a year
        return days
    text = _with_full_years(with_offsets(_with_days(text)), last_year)
    for pattern, day_first in (
        (_YEAR_FIRST, False),
        (f"(?:{_YEAR_LAST}|{_WITH_MONTH_NAME})", order == "day-first"),
    ):
        if (matches := text.str.fullmatch(pattern).to_numpy(bool)).any():
            timestamps = pd.to_datetime(
                text[matches], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
            )
            days[matches] = days_since_1970(timestamps)
    return days


def has_short_year(text: pd.Series) -> Array:
    return _with_days(text).str.fullmatch(_SHORT_YEAR).to_numpy(bool)


def last_year_around(low: float, high: float) -> int:
    """The end of the hundred years that are centred on a range of days since 1970."""
    first, last = year_of(low), year_of(high)
    return max(last, (first + last + 100) // 2)


def year_of(day: float) -> int:
    return 1970 + int(np.datetime64(int(day // 1), "D").astype("datetime64[Y]").astype(int))


def _with_days(text: pd.Series) -> pd.Series:
    """Spells out `20240428`, and takes `01/2020` and `Jan-20` for the first of the month."""
    for pattern, replacement in (
        (rf"^({_YEAR})(\d\d)(\d\d)(?:\.0)?({_OPTIONAL_TIME})$", r"\1-\2-\3\4"),
        (rf"^(\d\d?)[-/]({_YEAR})$", r"\2-\1-01"),
        (rf"^({_MONTH})(?:[-/]| ?')(\d\d)$", r"1 \1 \2"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _with_full_years(text: pd.Series, last_year: int | None) -> pd.Series:
    """pandas would choose the century by today's date."""
    short = text.str.fullmatch(_SHORT_YEAR).to_numpy(bool)
    if not short.any():
        return text
    parts = text[short].str.extract(f"^{_SHORT_YEAR}$").fillna("")
    digits = parts[1].astype(int)
    if last_year is None:
        distinct = digits.unique()
        last_year = min(_LAST_YEARS, key=lambda year: int(np.ptp((year - distinct) % 100)))
    years = last_year - (last_year - digits) % 100
    text = text.copy()
    text[short] = (parts[0] + years.astype("string") + parts[2]).to_numpy()
    return text


def is_duration(text: pd.Series) -> Array:
    """Marks cells such as `1 days 02:30:00` and `3 days`, which is how pandas writes a duration."""
    return text.str.fullmatch(_DURATION).to_numpy(bool)


def seconds_in(durations: pd.Series) -> Array:
    seconds = pd.to_timedelta(durations, errors="coerce").dt.total_seconds()
    return seconds.to_numpy(float, na_value=np.nan)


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
    text = text.str.removeprefix("0 days ")  # a duration since midnight
    days, matches = np.full(len(text), np.nan), text.str.fullmatch(_CLOCK).to_numpy(bool)
    parts = text[matches].str.extract(_CLOCK).fillna("0")
    hours, minutes, seconds = (parts[i].str.replace(",", ".").astype(float) for i in range(3))
    am_pm = parts[3].str.lower()
    hours = hours.where(am_pm == "0", hours % 12 + 12 * (am_pm == "pm").astype(int))
    fraction = (hours + minutes / 60 + seconds / 3600) / 24
    days[matches] = fraction.where((fraction <= 1) & (minutes < 60) & (seconds < 61))
    return days
