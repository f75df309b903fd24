"""Notes that tell the user how a table was read.

Their wording with flags is hashed into ids, so it must not change by a letter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import Column
from bdl_assets.tables.options import Wording, mark_as_missing


@dataclass(frozen=True)
class Note:
    text: Wording
    warning: str | None = None  # if the table looks wrong, the cause in a few words

    @classmethod
    def of(cls, *parts: str | Wording) -> Self:
        return cls(Wording.join(*parts))

    @classmethod
    def warn(cls, cause: str, *advice: str | Wording) -> Self:
        return cls(Wording.join(f"Warning: {cause}. ", *advice), cause)


def rows_read(has_target: Array) -> Note:
    if has_target.all():
        return Note.of(f"Read {len(has_target):,} rows.")
    left_out = f"{(~has_target).sum():,} without a target are left out"
    return Note.of(f"Read {len(has_target):,} rows; {left_out}.")


def column_set_aside(name: str, reason: str) -> Note:
    return Note.of(f"{name!r} is set aside: {reason}.")


def input_notes(
    column: Column, values: Array, row_numbers: Array, is_time_column: bool
) -> Iterator[Note]:
    """Notes an input's missing values and range of dates, and warns of a row counter."""
    name = repr(column.name)
    if column.gaps:
        gaps = np.isnan(values).sum()
        yield Note.of(f"{name} is missing in {gaps:,} of them, and stays a {column.kind}.")
    if column.kind == "date":
        first, last = (np.datetime64(int(day // 1), "D") for day in (column.low, column.high))
        yield Note.of(f"{name} is read as dates from {first} to {last}.")
    counts_rows = (np.diff(values) == np.diff(row_numbers)).mean() >= 0.95
    if column.kind == "number" and counts_rows and not is_time_column:
        yield Note.warn(
            f"{name} looks like a row counter",
            "Unless it means something, ",
            Wording(
                python="drop it from the DataFrame.",
                flags="leave it out with --drop.",
                keys="leave it out with drop in [[data]].",
            ),
        )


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
