"""Finding the header in a grid of cells, and finding columns by their names."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np
import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count
from bdl_assets.tables.options import Reading, TableError, Wording
from bdl_assets.tables.preamble import is_units_row


def data_rows(
    cells: pd.DataFrame, reading: Reading, note: Callable[[str], None]
) -> tuple[pd.DataFrame, int]:
    """Leaves out a title, units, empty columns and empty rows, and counts the last.

    `cells` is NA where a row has no cell, and an empty string where its cell is empty. Its index
    counts the file's rows. The layout is found on a copy as text, so typed cells stay as they are.
    """
    has_cell = cells.notna()
    grid = cells.fillna("").astype("string").apply(lambda column: column.str.strip())
    filled = grid != ""
    kept_rows, kept_columns = filled.any(axis=1), filled.any(axis=0)
    if not reading.header:  # columns are then named by position, so an empty one keeps its place
        kept_columns |= has_cell.any(axis=0)
    grid, has_cell = grid.loc[kept_rows, kept_columns], has_cell.loc[kept_rows, kept_columns]
    if grid.empty:
        raise InputError("it has no rows.")
    top = _header_row(grid) if reading.header else 0
    if top:
        note(
            f"A title of {count(top, 'row')} above the header is left out."
            f" The last is {_quoted(grid.iloc[top - 1])}."
        )
    rows = grid = grid.iloc[top:]
    widths = has_cell.loc[grid.index].sum(axis=1)
    if (ragged := widths != widths.iloc[0]).any():
        row = ragged.idxmax()
        raise TableError(
            f"its rows do not form one table: the row {_quoted(grid.loc[row])} has"
            f" {count(widths[row], 'cell')}, and the {'header' if reading.header else 'first'} has"
            f" {widths.iloc[0]}. Mend or remove it.",
            suggests_misreading=True,
        )
    names = [""] * grid.shape[1]
    if reading.header:
        names, rows = list(grid.iloc[0]), _without_first_row(grid)
        if copies := len(grid) - len(rows) - 1:
            note(f"Repeats of the header are left out: {count(copies, 'row')}.")
        if units := _units(rows, reading):
            rows = _without_first_row(rows)
            note(f"The row under the header is read as units and left out: {units[:80]!r}.")
    rows = rows.apply(lambda text: _with_types(text, cells[text.name])) if len(rows) else rows
    empty_rows = int(grid.index[-1] - grid.index[0]) + 1 - len(grid)
    return rows.set_axis([name or f"c{i + 1}" for i, name in enumerate(names)], axis=1), empty_rows


def _quoted(row: pd.Series) -> str:
    return repr(" ".join(row).strip()[:60])


def _without_first_row(rows: pd.DataFrame) -> pd.DataFrame:
    """Also removes its copies, which files joined end to end have."""
    return rows[(rows != rows.iloc[0]).any(axis=1)]


def _units(rows: pd.DataFrame, reading: Reading) -> str | None:
    """Returns the first row's words, if they are units."""
    first, *below = rows.head(200).to_numpy().tolist() or [[]]
    if is_units_row(first, [row for row in below if row != first], reading.na):
        return ", ".join(filter(None, first))
    return None


def _with_types(text: pd.Series, cells: pd.Series) -> pd.Series:
    """Puts the typed cells back into a column of text. Beside them, an empty cell is None."""
    if cells.dtype != object:
        return text
    cells = cells.loc[text.index]
    is_text = np.array([isinstance(cell, str) for cell in cells])
    if is_text.all():
        return text
    values = np.where(is_text, text.to_numpy(object), cells.to_numpy())
    values[(text == "").to_numpy(bool)] = None
    return pd.Series(values, index=text.index, dtype=object).infer_objects()


def _header_row(grid: pd.DataFrame) -> int:
    """Finds the first row that is mostly filled, or that lacks only a name for the rows' labels."""
    filled = (grid.head(100) != "").to_numpy(bool)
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


def _not_a_column(name: str, columns: list[str]) -> str:
    quoted = {_normalised(column): repr(column[:40]) for column in columns}
    nearest = [quoted[key] for key in get_close_matches(_normalised(name), quoted, 5, cutoff=0)]
    return f"{name!r} is not a column. The nearest are {', '.join(nearest)}."


def _normalised(name: str) -> str:
    # A date in an xlsx header is named with its midnight, and in a CSV header without.
    return " ".join(normalize("NFKC", name).casefold().split()).removesuffix(" 00:00:00")
