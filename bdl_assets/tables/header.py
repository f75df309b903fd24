"""Finding the header in a grid of text, and finding columns by their names."""

from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np
import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import TableError, Wording


def below_header(grid: pd.DataFrame, header: bool) -> pd.DataFrame:
    """Returns the rows of data, without a title, empty rows or empty columns.

    The grid is NA where a row has no cell, and an empty string where its cell is empty.
    """
    has_cell = grid.notna()
    grid = grid.fillna("").astype("string").apply(lambda column: column.str.strip())
    filled = grid != ""
    kept_rows, kept_columns = filled.any(axis=1), filled.any(axis=0)
    if not header:  # columns are then named by position, so an empty one keeps its place
        kept_columns |= has_cell.any(axis=0)
    grid, has_cell = grid.loc[kept_rows, kept_columns], has_cell.loc[kept_rows, kept_columns]
    if grid.empty:
        raise InputError("it has no rows.")
    top = _header_row(grid) if header else 0
    widths = has_cell.iloc[top:].sum(axis=1)
    if (ragged := widths != widths.iloc[0]).any():
        row = ragged.idxmax()
        raise TableError(
            f"the row {' '.join(grid.loc[row]).strip()[:60]!r} has {widths[row]} cell(s), and the"
            f" {'header' if header else 'first'} has {widths.iloc[0]}. Mend or remove it.",
            suggests_misreading=True,
        )
    if header:
        names, rows = grid.iloc[top], grid.iloc[top + 1 :]
        rows = rows[(rows != names).any(axis=1)]  # files joined end to end repeat the header
    else:
        names, rows = [""] * grid.shape[1], grid
    rows.attrs["empty_rows"] = int((~kept_rows.loc[grid.index[top] : grid.index[-1]]).sum())
    return rows.set_axis([name or f"c{i + 1}" for i, name in enumerate(names)], axis=1)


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
    alike = [column for column in columns if _normalised(column) == _normalised(name)]
    matches = [column for column in alike if column == name] or alike
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}. Rename one.")
    return matches[0] if matches else None


def _not_a_column(name: str, columns: list[str]) -> str:
    quoted = {_normalised(column): repr(column[:40]) for column in columns}
    nearest = [quoted[key] for key in get_close_matches(_normalised(name), quoted, 5, cutoff=0)]
    return f"{name!r} is not a column. The nearest are {', '.join(nearest)}."


def _normalised(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())
