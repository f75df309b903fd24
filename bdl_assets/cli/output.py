"""Rows on standard output, as a table, CSV, JSON, Markdown or LaTeX."""

import csv
import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import click

from bdl_assets.core.formatting import escape_formula, printable
from bdl_assets.core.typesetting import Entry, TextTable, rounded

Row = Sequence[Any]


def echo_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Prints aligned columns. No value is cut short, since ids and paths get copied."""
    rows = list(rows)
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(columns))]
    _echo_aligned([columns, *rows], numeric)


def echo_text_table(table: TextTable) -> None:
    """A star stands for bold."""
    rows = [["* " * entry.bold + entry.text for entry in row] for row in table.rows]
    _echo_aligned([table.columns, *rows], table.numeric)


def typeset(columns: Sequence[str], rows: Iterable[Row]) -> TextTable:
    """A column whose name ends in `stderr` rounds itself and the one before it.

    Where a column `tied` is true, the row's numbers are bold.
    """
    rows, entries = list(rows), []
    numeric = [any(_is_number(row[i]) for row in rows) for i in range(len(columns))]
    errors = [i for i, name in enumerate(columns) if i and name.lower().endswith("stderr")]
    for row in rows:
        texts = [_typeset_value(value) for value in row]
        for i in errors:
            if _is_number(row[i - 1]) and _is_number(row[i]):
                texts[i - 1 : i + 1] = rounded(float(row[i - 1]), float(row[i]))
        tied = "tied" in columns and row[columns.index("tied")] is True
        entries.append(
            [Entry(text, tied and bold) for text, bold in zip(texts, numeric, strict=True)]
        )
    return TextTable(columns, numeric, entries)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _typeset_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return "–" if value is None else str(value)


def _echo_aligned(rows: Sequence[Row], numeric: Sequence[bool]) -> None:
    lines = [[_shown(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        click.echo("  ".join(t.rjust(w) if right else t.ljust(w) for t, w, right in cells).rstrip())


def echo_csv(columns: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_formula, columns))
    writer.writerows(map(escape_formula, row) for row in rows)


def echo_json(columns: Sequence[str], rows: Iterable[Row]) -> None:
    seen: Counter[str] = Counter()
    keys = []
    for column in columns:  # a join can give two columns one name
        keys.append(f"{column}_{seen[column]}" if seen[column] else column)
        seen[column] += 1
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        record = _plain(dict(zip(keys, row, strict=True)))
        sys.stdout.write((",\n " if index else "") + json.dumps(record, default=str))
    sys.stdout.write("]\n")


def echo_object(record: dict[str, Any]) -> None:
    click.echo(json.dumps(_plain(record), indent=1))


def echo_heading(text: str) -> None:
    click.echo(f"-- {_shown(text)}")


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "NULL" if value is None else printable(str(value))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None  # JSON has no NaN
    return value
