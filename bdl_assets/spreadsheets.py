"""Keeping users' text from running as a formula, when a spreadsheet opens a CSV file of ours."""

import re
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"[+\-]?\d+(\.\d+)?([eE][+\-]?\d+)?")


def inert(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
