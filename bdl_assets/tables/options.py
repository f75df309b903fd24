"""What a user may say about a table. Flags and study files use these names."""

from dataclasses import dataclass, replace
from typing import Literal

DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class Reading:
    separator: str | None = None  # one character, `tab` or `whitespace`; else it is found
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    skip: int = 0  # lines above the header
    header: bool = True
    na: tuple[str, ...] = ()
    dates: DateOrder | None = None

    def with_na(self, more: tuple[str, ...]) -> "Reading":
        return replace(self, na=(*self.na, *more))


@dataclass(frozen=True)
class Roles:
    target: str
    drop: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    category: tuple[str, ...] = ()  # columns of numbers that are codes
