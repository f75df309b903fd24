"""Notes that tell the user how a table was read.

The wording with flags of a `hashed` note is part of ids, so it must not change by a letter.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count, listed
from bdl_assets.tables.categories import merged_spellings
from bdl_assets.tables.columns import Column, NumberColumn
from bdl_assets.tables.dates import has_short_year, year_of
from bdl_assets.tables.options import Wording, mark_as_missing, setting
from bdl_assets.tables.values import Cells
from bdl_assets.tables.zones import named_zones

MAX_COUNTED = 10_000  # different cells that a warning counts
_MAX_EXAMPLES, _MAX_PLACEHOLDER_WARNINGS = 5, 3
_FEW_VALUES, _ROWS_PER_VALUE = 10, 10  # whole numbers like these look like classes
_LEAST_CLASS_ROWS = 10
_LONGEST_CYCLE = 366
_CALENDAR_NAME = re.compile(r"(?i)(?<![a-z])(minute|hour|day|week|month|year)")
_AS_CLASSES = Wording(
    python="use BayesianClassifier.",
    flags="give --task classification.",
    keys='set task = "classification" in [[data]].',
)


@dataclass(frozen=True)
class Note:
    text: Wording
    warning: str | None = None  # if the table looks wrong, the cause in a few words
    matters: bool = False  # whether data were left out, or a guess was made
    hashed: bool = True
    shown: bool = True  # a note that would mislead is kept only for the ids that hash it
    without_cells: str | None = None  # if the text quotes the table's cells, one that does not

    def shared_as(self, text: str) -> Self:
        return replace(self, without_cells=text)

    @classmethod
    def of(cls, *parts: str | Wording, matters: bool = False) -> Self:
        return cls(Wording.join(*parts), matters=matters)

    @classmethod
    def warn(cls, cause: str, *advice: str | Wording, hashed: bool = True) -> Self:
        return cls(Wording.join(f"Warning: {cause}. ", *advice), cause, matters=True, hashed=hashed)

    @classmethod
    def on_reading(cls, *parts: str | Wording, matters: bool = False) -> Self:
        """A note on how cells were written. Ids leave it out, since they hash what was read."""
        return cls(Wording.join(*parts), matters=matters, hashed=False)


def of_file(sentence: str) -> Note:
    """A note of a file's reader, whose example may be a row."""
    note, discreet = Note.on_reading(sentence), re.sub(r", such as .*['\"]", "", sentence)
    return note if discreet == sentence else note.shared_as(discreet)


def rows_read(has_target: Array) -> Note:
    if has_target.all():
        return Note.of(f"Read {len(has_target):,} rows.")
    left_out = f"{(~has_target).sum():,} without a target are left out"
    return Note.of(f"Read {len(has_target):,} rows; {left_out}.", matters=True)


def column_set_aside(name: str, reason: str) -> Note:
    return Note.of(f"{name!r} is set aside: {reason}.", matters=True)


def decimal_notes(cells: Cells) -> Iterator[Note]:
    if cells.decimal_guessed_for:
        yield Note.on_reading(
            f"The point of {cells.decimal_guessed_for} is read as a decimal mark."
            " If it sets off thousands, ",
            Wording(
                python="convert that column to numbers.",
                flags="give --decimal ,",
                keys='set decimal = "," in [[data]].',
            ),
            matters=True,
        ).shared_as("A point that might set off thousands is read as a decimal mark.")


def group_warnings(cells: Cells, name: str, keep_case: bool) -> Iterator[Note]:
    """A model does not hold its groups' names, as it does its categories'."""
    cause = f"in {name!r}, several spellings are read as one"
    for note in merge_warnings(cells, name, keep_case):
        yield replace(note, warning=cause).shared_as(f"Warning: {cause}.")


def merge_warnings(cells: Cells, name: str, keep_case: bool) -> Iterator[Note]:
    """Warns if several spellings became one category."""
    if not (merged := merged_spellings(cells.text(name), keep_case)):
        return
    cause = f"in {name!r}, the spellings {_listed(merged[0])} are read as one"
    if len(merged) > 1:
        cause += f", and so are those of {count(len(merged) - 1, 'more value')}"
    if merged == merged_spellings(cells.text(name), keep_case=True):
        yield Note.warn(cause, "They differ only in spaces or Unicode forms.", hashed=False)
        return
    advice = Wording(
        python=f"give keep_case={[name]!r} to fit.",
        flags=f"give --keep-case {name!r}.",
        keys=f"set {setting('keep_case', [name])} in [[data]].",
    )
    yield Note.warn(cause, "If their case matters, ", advice, hashed=False)


def duration_notes(cells: Cells, name: str) -> Iterator[Note]:
    if cells.holds_durations(name):
        yield Note.on_reading(f"{name!r} holds durations, which are read as seconds.")


def date_notes(cells: Cells, name: str, days: Array) -> Iterator[Note]:
    """States what was assumed of a column's dates."""
    text = cells.text(name)
    if cells.kind(name) == "number":
        example = text[~np.isnan(days)].iloc[0].removesuffix(".0")
        yield Note.on_reading(
            f"The numbers of {name!r}, such as {example}, are read as year, month and day.",
            matters=True,
        ).shared_as(f"The numbers of {name!r} are read as year, month and day.")
    if len(short := days[has_short_year(text) & ~np.isnan(days)]):
        yield Note.on_reading(
            f"The two-digit years of {name!r} are read as {year_of(short.min())} to"
            f" {year_of(short.max())}. If that is wrong, write them with four digits.",
            matters=True,
        )
    if zones := named_zones(text):
        meanings = ", ".join(f"{zone} as UTC{offset}" for zone, offset in zones.items())
        yield Note.on_reading(f"The time zones of {name!r} are read so: {meanings}.")


class CellWarning(str):
    """A warning that keeps the cells which it quotes, so that those of several parts can join."""

    cells: pd.Series
    are_categories: bool

    @classmethod
    def of(cls, text: str, cells: pd.Series, *, are_categories: bool = False) -> Self:
        warning = cls(text)
        warning.cells, warning.are_categories = cells, are_categories
        return warning


def unseen_categories(name: str, rows: int, cells: pd.Series) -> str:
    return (
        f"{name!r} has categories that the model has not seen, in {count(rows, 'row')}:"
        f" {_listed(cells.unique()[: MAX_COUNTED + 1])}."
        " They are treated as an average of the known ones, with more uncertainty."
    )


def prediction_warnings(column: Column, cells: Cells, name: str, values: Array) -> Iterator[str]:
    """Names the cells that a model has not seen, or whose century or unit it has to guess."""
    if column.kind == "category" and (unseen := column.unseen(values)).any():
        text = cells.text(name)[unseen]
        yield CellWarning.of(unseen_categories(name, len(text), text), text, are_categories=True)
    elif column.kind == "date" and (unseen := column.unseen(values)).any():
        text = cells.text(name)
        if (guessed := unseen & has_short_year(text) & ~np.isnan(values)).any():
            yield CellWarning.of(
                f"{name!r} has two-digit years outside the model's dates:"
                f" {text[guessed].iloc[0]!r} is read as in {year_of(values[guessed][0])}."
                " If that is wrong, write them with four digits.",
                text[guessed],
            )
    elif (
        isinstance(column, NumberColumn)
        and column.duration
        and not cells.holds_durations(name)
        and not np.isnan(values).all()
    ):
        yield f"{name!r} held durations when the model was fitted, so its numbers are seconds."


def _listed(cells: Iterable[str]) -> str:
    quoted = [repr(cell[:40]) if cell else "an empty cell" for cell in cells]
    if len(quoted) > MAX_COUNTED:
        quoted[_MAX_EXAMPLES:] = ["thousands more"]
    elif len(quoted) > _MAX_EXAMPLES:
        quoted[_MAX_EXAMPLES:] = [f"{len(quoted) - _MAX_EXAMPLES:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def input_notes(
    column: NumberColumn, values: Array, row_numbers: Array, is_time_column: bool
) -> Iterator[Note]:
    """Notes an input's missing values and range of dates, and warns of a row counter."""
    name = repr(column.name)
    if column.gaps:
        gaps = np.isnan(values).sum()
        yield Note.of(f"{name} is missing in {gaps:,} of them, and stays a {column.kind}.")
    if column.kind == "date":
        first, last = (np.datetime64(int(day // 1), "D") for day in (column.low, column.high))
        yield Note.of(f"{name} is read as dates from {first} to {last}.").shared_as(
            f"{name} is read as dates from {year_of(column.low)} to {year_of(column.high)}."
        )
    counts_rows = (np.diff(values) == np.diff(row_numbers)).mean() >= 0.95
    if column.kind == "number" and counts_rows and not is_time_column:
        note = Note.warn(
            f"{name} looks like a row counter",
            "Unless it means something, ",
            Wording(
                python="drop it from the DataFrame.",
                flags="leave it out with --drop.",
                keys="leave it out with drop in [[data]].",
            ),
        )
        # A day of the month or an hour rises by one too, but it starts again.
        starts_again = (np.diff(values) < 0).any() and column.high <= _LONGEST_CYCLE
        yield replace(note, shown=not (starts_again or _CALENDAR_NAME.search(column.name)))


def lone_warning(name: str, values: Array, rows: Array, others: str, treatment: str) -> Note:
    """`values` stand alone, in these rows of the file."""
    named, more = np.argsort(rows)[:_MAX_EXAMPLES], len(rows) - _MAX_EXAMPLES
    places = [f"row {rows[at]}" for at in named]
    cells = [f"{values[at]:.10g} in {place}" for at, place in zip(named, places, strict=True)]
    if more > 0:
        places.append(f"{more:,} more")
        cells.append(f"as extreme in {more:,} more")
    brief = f"{name!r} is far from {others} in {listed(places)}"
    note = Note.warn(f"{name!r} is {listed(cells)}, far from {others}", treatment, hashed=False)
    return replace(note, warning=brief).shared_as(f"Warning: {brief}. {treatment}")


def total_warnings(y: Array) -> Iterator[Note]:
    """Warns if the last row looks like a spreadsheet's row of totals."""
    last, others = y[-1], y[:-1]
    if np.isclose(last, others.sum(), rtol=1e-4, atol=0) and abs(last) > 3 * np.abs(others).max():
        yield Note.warn("the last target is the sum of the others", "If it is a total, remove it.")


def placeholder_warnings(name: str, values: Array) -> Iterator[Note]:
    """Warns of a repeated extreme far from all other values, which often means missing."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 6:
        return
    for end, others in ((0, distinct[1:]), (-1, distinct[:-1])):
        extreme = distinct[end]
        if extreme and counts[end] >= 3 and np.abs(others - extreme).min() > np.ptp(others):
            yield Note.warn(
                f"{name!r} is {extreme:.10g} in {counts[end]:,} rows, far from its other values",
                "If that means missing, ",
                mark_as_missing(f"{extreme:.10g}"),
                ".",
            )


def first_placeholder_warnings(numeric_columns: dict[str, Array]) -> list[Note]:
    warnings = (w for column in numeric_columns.items() for w in placeholder_warnings(*column))
    return list(islice(warnings, _MAX_PLACEHOLDER_WARNINGS))


def class_like_notes(y: Array, name: str) -> list[Note]:
    values = np.unique(y)
    if len(values) > min(_FEW_VALUES, len(y) // _ROWS_PER_VALUE) or (values % 1).any():
        return []
    lead = f"{name!r} has only {len(values)} whole values, and is predicted as a number."
    return [Note.on_reading(f"{lead} If they are classes, ", _AS_CLASSES)]


def missing_like_notes(cells: Cells, name: str, classes: Sequence[object]) -> list[Note]:
    """Among other text, `NA` may be a class. This says that it was taken for one."""
    doubtful = set(classes) & (set(cells.text(name)) - set(cells.written(name)))
    return [
        Note.warn(
            f"{label!r} is read as a class of {name!r}",
            "If it means missing, ",
            mark_as_missing(label, quoted=True),
            ".",
            hashed=False,
        )
        for label in sorted(map(str, doubtful))
    ]


def rare_class_warnings(classes: Sequence[object], counts: Array) -> Iterator[Note]:
    if len(rare := np.flatnonzero(counts < _LEAST_CLASS_ROWS)):
        named = [f"{str(classes[at])!r} ({counts[at]})" for at in rare[:_MAX_EXAMPLES]]
        if len(rare) > _MAX_EXAMPLES:
            named.append(f"{len(rare) - _MAX_EXAMPLES} more")
        subject = "1 class has" if len(rare) == 1 else f"{len(rare)} classes have"
        cause = f"{subject} under {_LEAST_CLASS_ROWS} rows: {listed(named)}"
        yield Note.warn(cause, "So few can be neither learnt nor checked well.", hashed=False)
