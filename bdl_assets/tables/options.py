"""The options for reading a table, and how error messages refer to them.

One option has three names: `groups=` in Python, `--group` on the command line and `group` in a
study file. A `TableError` carries its message in all three wordings. It shows the one for Python
unless it passes through `naming_flags` or `naming_keys`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, Self

from bdl_assets.core.errors import InputError

DateOrder = Literal["day-first", "month-first"]
TaskName = Literal["regression", "classification"]
Goal = Literal["maximize", "minimize", "explore"]


@dataclass(frozen=True)
class Reading:
    """How a file is laid out and its cells are written. The fields are also flags and keys."""

    separator: str | None = None  # one character, `tab` or `whitespace`; None detects it
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    skip: int = 0  # lines above the header
    header: bool = True
    na: tuple[str, ...] = ()
    dates: DateOrder | None = None
    sheet: str | None = None  # of a workbook; None is the first visible one

    def with_na(self, more: tuple[str, ...]) -> Self:
        return replace(self, na=(*self.na, *more))


@dataclass(frozen=True)
class Roles:
    """The columns that are not ordinary inputs. The fields are also flags and keys."""

    target: str
    drop: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    category: tuple[str, ...] = ()  # columns of numbers that are codes
    keep_case: tuple[str, ...] = ()  # columns in which `AA` and `aa` are two categories
    weight: str | None = None
    task: TaskName | None = None  # None classifies text and booleans, and nothing else
    exposure: str | None = None  # an input to which the target's mean is proportional


@dataclass(frozen=True, kw_only=True)
class Wording:
    """A piece of a message, worded for Python, for the command line and for a study file."""

    python: str
    flags: str
    keys: str

    @classmethod
    def join(cls, *parts: "str | Wording") -> Self:
        """Concatenates the parts. A string is never searched, so it may hold a user's text."""
        pieces = [
            cls(python=part, flags=part, keys=part) if isinstance(part, str) else part
            for part in parts
        ]
        return cls(
            python="".join(piece.python for piece in pieces),
            flags="".join(piece.flags for piece in pieces),
            keys="".join(piece.keys for piece in pieces),
        )


def setting(key: str, value: str | int | list[str]) -> str:
    """A key and its value as they are written in a study file, such as `na = ["ND"]`."""
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def fold_column(option: Literal["group", "time"], column: str) -> Wording:
    """Names the column that decides the folds. In Python it is an argument and has no name."""
    return Wording(
        python="groups=" if option == "group" else "times=",
        flags=f"--{option} {column!r}",
        keys=setting(option, column),
    )


def mark_as_missing(value: str, *, quoted: bool = False) -> Wording:
    """The advice for a value that may stand for a missing one."""
    return Wording(
        python="replace it with NaN in the DataFrame",
        flags=f"give --na {value!r}" if quoted else f"give --na {value}",
        keys=f"set {setting('na', [value])} in [[data]]",
    )


class TableError(InputError):
    """An error in a table, whose message may refer to options.

    `suggests_misreading` marks an error that a wrong separator or header would explain. Advice on
    those is added only if the table came from a file.
    """

    def __init__(self, *parts: str | Wording, suggests_misreading: bool = False) -> None:
        self.wording = Wording.join(*parts)
        self.suggests_misreading = suggests_misreading
        super().__init__(self.wording.python)


class TooLittleToLearnError(TableError):
    """A table is sound, and has too few rows or too little variety for a model."""


@contextmanager
def naming_flags() -> Iterator[None]:
    """Rewords a table's errors to name the flags of the command line."""
    try:
        yield
    except TableError as error:
        raise InputError(error.wording.flags) from error


@contextmanager
def naming_keys() -> Iterator[None]:
    """Rewords a table's errors to name the keys of a study file's [[data]] block."""
    try:
        yield
    except TableError as error:
        raise InputError(error.wording.keys) from error


SHEET_OPTION = Wording(python="sheet=", flags="--sheet", keys="sheet in [[data]]")
