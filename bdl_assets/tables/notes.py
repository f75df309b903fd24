"""What a user should know of how a table was read."""

from collections.abc import Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import Column


def of_rows(known: Array) -> str:
    lacking = f"; {(~known).sum():,} without a target are left out" if not known.all() else ""
    return f"Read {len(known):,} rows{lacking}."


def of_input(column: Column, values: Array, rows: Array, orders_rows: bool) -> Iterator[str]:
    name = repr(column.name)
    if column.gaps:
        yield f"{name} is missing in {np.isnan(values).sum():,} of them, and stays a {column.kind}."
    if column.kind == "date":
        first, last = (np.datetime64(int(day // 1), "D") for day in (column.low, column.high))
        yield f"{name} is read as dates from {first} to {last}."
    counts = (np.diff(values) == np.diff(rows)).mean() >= 0.95
    if column.kind == "number" and counts and not orders_rows:
        yield (
            f"Warning: {name} looks like a row counter. Unless it means something, leave it out"
            " with --drop."
        )


def of_total(y: Array) -> Iterator[str]:
    if np.isclose(y[-1], y[:-1].sum(), rtol=1e-4, atol=0) and abs(y[-1]) > 3 * np.abs(y[:-1]).max():
        yield "Warning: the last target is the sum of the others. If it is a total, remove it."


def of_placeholder(name: str, values: Array) -> Iterator[str]:
    """An extreme that is repeated, and far from all else, often stands for a gap."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 6:
        return
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
        value = distinct[end]
        if value and counts[end] >= 3 and np.abs(rest - value).min() > np.ptp(rest):
            yield (
                f"Warning: {name!r} is {value:.10g} in {counts[end]:,} rows, far from its other"
                " values."
                f" If that means missing, give --na {value:.10g}."
            )
