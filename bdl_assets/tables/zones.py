"""The time zones that time stamps end in."""

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array

# No library maps these, since a few have several meanings. A note states the one that was taken.
_ABBREVIATIONS = {
    "-10:00": "HST",
    "-09:00": "AKST",
    "-08:00": "PST AKDT",
    "-07:00": "MST PDT",
    "-06:00": "CST MDT",
    "-05:00": "EST CDT",
    "-04:00": "EDT AST",
    "-03:30": "NST",
    "-03:00": "ADT BRT",
    "-02:30": "NDT",
    "+00:00": "WET",
    "+01:00": "CET WEST BST WAT",
    "+02:00": "CEST EET SAST CAT",
    "+03:00": "EEST MSK EAT",
    "+05:00": "PKT",
    "+05:30": "IST",
    "+07:00": "WIB",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
}
_OFFSETS = {name: offset for offset, names in _ABBREVIATIONS.items() for name in names.split()}
_END_OF_CLOCK = r":\d\d(?:[.,]\d+)?\s*(?:[AaPp]\.?[Mm]\.?)?\s*"
_ZONE = r"(?:[Zz]$|UTC|GMT|[+-]\d)"
DAYS_WITH_RULES = (-100_000, 100_000)  # from 1696 to 2243, which every zone library covers


def named_zones(text: pd.Series) -> dict[str, str]:
    """Returns the offset from UTC of each known abbreviation that ends a time stamp."""
    named = text[text.str.contains(rf"{_END_OF_CLOCK}[A-Z]{{3,4}}$")]
    names = named.str.replace(rf"^.*{_END_OF_CLOCK}", "", regex=True).unique()
    return {name: _OFFSETS[name] for name in sorted(names) if name in _OFFSETS}


def with_offsets(text: pd.Series) -> pd.Series:
    """Writes `12:00 EST` and `12:00 UTC-5` as `12:00 -05:00` and `12:00 -5`."""
    # pandas would reverse the sign after UTC or GMT, as POSIX does.
    text = text.str.replace(rf"({_END_OF_CLOCK})(?:UTC|GMT) ?([+-]\d)", r"\1 \2", regex=True)
    for name, offset in named_zones(text).items():
        text = text.str.replace(rf"({_END_OF_CLOCK}){name}$", rf"\1 {offset}", regex=True)
    return text


def has_zone(text: pd.Series) -> Array:
    return with_offsets(text).str.contains(_END_OF_CLOCK + _ZONE).to_numpy(bool)


def without_zones(text: pd.Series) -> pd.Series:
    """Leaves the date and the clock as they are written."""
    return with_offsets(text).str.replace(rf"({_END_OF_CLOCK}){_ZONE}.*", r"\1", regex=True)


def zone_of(column: pd.Series) -> str | None:
    """The name of a typed column's zone, as zoneinfo or pytz has it. An offset has none."""
    zone = getattr(column.dtype, "tz", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def offsets_in(zone: str, days: Array) -> Array:
    """The minutes by which a zone is ahead of UTC at these days since 1970."""
    seconds = (np.nan_to_num(days).clip(*DAYS_WITH_RULES) * 86_400).round()
    utc = pd.DatetimeIndex(seconds.astype("int64").astype("datetime64[s]"))
    local = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return ((local - utc).total_seconds().to_numpy() / 60).round()
