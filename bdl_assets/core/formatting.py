"""Numbers, sizes and names as people read them."""

import math
import re
from collections.abc import Iterable
from typing import Any

# Also the marks that reverse the rest of a line, and bytes of a file's name that are not text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"[+\-]?\d+([.,]\d+)?([eE][+\-]?\d+)?")


def count(number: int, noun: str) -> str:
    """Such as `1 fit` or `2,400 fits`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Such as `31%` or `9.8%`. It stays short however large the share is."""
    if math.isnan(share):
        return "–"
    if math.isinf(share * 100):
        return "∞%" if share > 0 else "-∞%"
    if abs(share) >= 1e4:
        return f"{share * 100:.1e}%"
    if 1e-6 <= abs(share) < 5e-4:  # a bound's sign decides a verdict, so it must not round to 0
        return f"{share * 100:.1g}%"
    digits = 0 if abs(share) >= 0.2 else 1  # near the 10% margin, the decimal matters
    return f"{round(share * 100, digits) + 0.0:,.{digits}f}%"


def chance(probability: float) -> str:
    """Such as `31%`. An estimate is never shown as a certainty."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def change(ratio: float) -> str:
    """A ratio as `12% lower` or `3.4% higher`."""
    return f"{percent(abs(ratio - 1))} {'lower' if ratio < 1 else 'higher'}"


def listed(parts: Iterable[str]) -> str:
    """Such as `a, b and c`."""
    *rest, last = parts
    return f"{', '.join(rest)} and {last}" if rest else last


def in_words(name: str) -> str:
    """An identifier such as `not_supported`, written as words."""
    return name.replace("_", " ")


def slug(text: str) -> str:
    """Only lower-case letters, digits and hyphens, so that it is safe in a name or a path."""
    return "-".join(re.findall("[a-z0-9]+", text.lower()))


def format_bytes(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"


def escape_formula(value: Any) -> Any:
    """Keeps a user's text from running as a formula when a spreadsheet opens our CSV file."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def printable(text: str) -> str:
    """Writes control characters as Python does, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def significant(value: float) -> str:
    """Three significant digits, or the whole of a number from a thousand to a billion."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
