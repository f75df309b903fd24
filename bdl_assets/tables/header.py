"""Finding the header in a grid of cells, and finding columns by their names."""

from collections.abc import Callable, Generator, Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from unicodedata import normalize

import numpy as np
import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count
from bdl_assets.tables.options import Reading, TableError, Wording
from bdl_assets.tables.preamble import is_units_row

_HEADER_ROWS, _UNITS_ROWS = 100, 200  # that are looked at to find the header, and a row of units


def kept_columns(grids: Iterable[pd.DataFrame], reading: Reading) -> list[int]:
    """Those that are not empty. Without a header, columns are named by position, so all stay."""
    kept: set[int] = set()
    for grid in grids:
        for place in set(grid) - kept:
            if not reading.header or (_stripped(grid[place]).fillna("") != "").any():
                kept.add(place)
    return sorted(kept)


def data_rows(
    grids: Iterable[pd.DataFrame],
    columns: list[int],
    reading: Reading,
    note: Callable[[str], None],
    typed: pd.DataFrame | None = None,
) -> Generator[pd.DataFrame, None, int]:
    """Gives the grids' rows without a title, units and empty rows, and returns the last's number.

    A grid is NA where a row has no cell, and an empty string where its cell is empty. Its index
    counts the file's rows. The layout is found on a copy as text, and the cells of `typed`, a
    workbook's one grid, are then put back.
    """
    head, rest = _head((_filled_rows(grid, columns) for grid in grids), _HEADER_ROWS, columns)
    if head.empty:
        raise InputError("it has no rows.")
    top = _header_row(head.fillna("")) if reading.header else 0
    if top:
        note(
            f"A title of {count(top, 'row')} above the header is left out."
            f" The last is {_quoted(head.iloc[top - 1])}."
        )
    first, last_row, filled_rows, copies = head.iloc[top], 0, 0, -1

    def without_header() -> Iterator[pd.DataFrame]:
        nonlocal last_row, filled_rows, copies
        for grid in filter(len, chain([head.iloc[top:]], rest)):
            _check_widths(grid, first.count(), reading)
            rows = _without(grid.fillna(""), first.fillna("") if reading.header else None)
            last_row, filled_rows = grid.index[-1], filled_rows + len(grid)
            copies += len(grid) - len(rows)
            yield rows

    start, others = _head(without_header(), _UNITS_ROWS, columns)
    units = start.iloc[0] if reading.header and _starts_with_units(start, reading) else None
    names = list(first.fillna("")) if reading.header else [""] * len(columns)
    for part in chain([start], others):
        rows = _without(part, units)
        if typed is not None and len(rows):
            rows = rows.apply(lambda text: _with_types(text, typed[text.name]))
        yield rows.set_axis([name or f"c{i + 1}" for i, name in enumerate(names)], axis=1)
    if copies > 0:
        note(f"Repeats of the header are left out: {count(copies, 'row')}.")
    if units is not None:
        words = ", ".join(filter(None, units))
        note(f"The row under the header is read as units and left out: {words[:80]!r}.")
    return int(last_row - first.name) + 1 - filled_rows


def _stripped(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip()


def _filled_rows(grid: pd.DataFrame, columns: list[int]) -> pd.DataFrame:
    text = grid.reindex(columns=columns).apply(_stripped)
    return text[(text.fillna("") != "").to_numpy(bool).any(axis=1)]


def _head(
    grids: Iterator[pd.DataFrame], rows: int, columns: list[int]
) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
    """Joins the first grids until they have so many rows, and returns the others beside them."""
    head = pd.DataFrame(columns=columns, dtype="string")
    while len(head) < rows and (grid := next(grids, None)) is not None:
        head = pd.concat([head, grid]) if len(head) else grid
    return head, grids


def _check_widths(grid: pd.DataFrame, width: int, reading: Reading) -> None:
    widths = grid.notna().sum(axis=1)
    if (ragged := widths != width).any():
        row = ragged.idxmax()
        raise TableError(
            f"its rows do not form one table: the row {_quoted(grid.loc[row])} has"
            f" {count(widths[row], 'cell')}, and the {'header' if reading.header else 'first'} has"
            f" {width}. Mend or remove it.",
            suggests_misreading=True,
        )


def _quoted(row: pd.Series) -> str:
    return repr(" ".join(row.fillna("")).strip()[:60])


def _without(rows: pd.DataFrame, row: pd.Series | None) -> pd.DataFrame:
    """Removes a row and its copies, which files joined end to end have."""
    if row is None:
        return rows
    differs = [(column != row[place]).to_numpy(bool) for place, column in rows.items()]
    return rows[np.any(differs, axis=0)]


def _starts_with_units(rows: pd.DataFrame, reading: Reading) -> bool:
    first, *below = rows.head(_UNITS_ROWS).to_numpy().tolist() or [[]]
    return is_units_row(first, [row for row in below if row != first], reading.na)


def _with_types(text: pd.Series, cells: pd.Series) -> pd.Series:
    """Puts the typed cells back into a column of text. Beside them, an empty cell is None."""
    cells = cells.loc[text.index]
    is_text = np.array([isinstance(cell, str) for cell in cells])
    if is_text.all():
        return text
    values = np.where(is_text, text.to_numpy(object), cells.to_numpy())
    values[(text == "").to_numpy(bool)] = None
    return pd.Series(values, index=text.index, dtype=object).infer_objects()


def _header_row(grid: pd.DataFrame) -> int:
    """Finds the first row that is mostly filled, or that lacks only a name for the rows' labels."""
    filled = (grid.head(_HEADER_ROWS) != "").to_numpy(bool)
    counts = filled.sum(axis=1)
    mostly_filled = counts > np.median(counts) / 2
    filled_after_first = filled[:, 1:].all(axis=1) & (filled.shape[1] > 1)
    return int((mostly_filled | filled_after_first).argmax())


def find_column(name: str, columns: Iterable[str], role: str) -> str:
    """Finds a column that the table must have. `role` names it in the error: "the target"."""
    columns = list(columns)
    if found := match(name, columns):
        return found
    raise TableError(f"{role} {_not_a_column(name, columns)}", suggests_misreading=True)


def find_option_column(name: str, columns: Iterable[str], option: str) -> str:
    """Finds the column that an option, such as `drop`, names."""
    columns = list(columns)
    if found := match(name, columns):
        return found
    role = Wording(python=f"the {option} column ", flags=f"--{option} ", keys=f"{option} = ")
    raise TableError(role, _not_a_column(name, columns))


def match(name: str, columns: Iterable[str]) -> str | None:
    """Finds the column of that name, or the only one that differs just in case and spaces."""
    columns, key = list(columns), _normalised(name)
    alike = [column for column in columns if _normalised(column) == key]
    # A commented-out header, such as `# x,y`, leaves its mark on the first name.
    alike = alike or [first for first in columns[:1] if _normalised(first.lstrip("#")) == key]
    matches = [column for column in alike if column == name] or alike
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}. Rename one.")
    return matches[0] if matches else None


def beside(kept: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A kept column gives way to a result of the same name, since programs read those by name."""
    for position, (name, column) in enumerate(kept.items()):
        while name in table:
            name = f"{name}_kept"
        table.insert(position, name, column)
    return table


def _not_a_column(name: str, columns: list[str]) -> str:
    quoted = {_normalised(column): repr(column[:40]) for column in columns}
    nearest = [quoted[key] for key in get_close_matches(_normalised(name), quoted, 5, cutoff=0)]
    return f"{name!r} is not a column. The nearest are {', '.join(nearest)}."


@lru_cache(maxsize=10_000)
def _normalised(name: str) -> str:
    # A date in an xlsx header is named with its midnight, and in a CSV header without.
    return " ".join(normalize("NFKC", name).casefold().split()).removesuffix(" 00:00:00")
