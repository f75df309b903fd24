"""Finding the header in a grid of text, and columns by their names."""

from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np
import pandas as pd

from bdl_assets.core.errors import InputError

LAYOUT_HINT = (
    "If the file is misread, give --separator (whitespace for aligned columns), --skip for lines"
    " above the header, or --no-header."
)


def below_header(grid: pd.DataFrame, header: bool) -> pd.DataFrame:
    """Empty rows and columns go, and so does a title. The grid is NA where a row has no cell."""
    present = grid.notna()
    grid = grid.fillna("").astype("string").apply(lambda column: column.str.strip())
    filled = grid != ""
    kept = filled.any(axis=1), filled.any(axis=0) | (not header and present.any(axis=0))
    grid, present = grid.loc[kept], present.loc[kept]
    if grid.empty:
        raise InputError("it has no rows.")
    top = _header_row(grid) if header else 0
    widths = present.iloc[top:].sum(axis=1)
    if (ragged := widths != widths.iloc[0]).any():
        row = ragged.idxmax()
        raise InputError(
            f"the row {' '.join(grid.loc[row]).strip()[:60]!r} has {widths[row]} cell(s), and the"
            f" {'header' if header else 'first'} has {widths.iloc[0]}. Mend or remove it."
            f" {LAYOUT_HINT}"
        )
    names = grid.iloc[top] if header else [""] * grid.shape[1]
    rows = grid.iloc[top + header :]
    if header:
        rows = rows[(rows != names).any(axis=1)]  # files joined end to end repeat it
    rows.attrs["empty_rows"] = int((~kept[0].loc[grid.index[top] : grid.index[-1]]).sum())
    return rows.set_axis([name or f"c{i + 1}" for i, name in enumerate(names)], axis=1)


def _header_row(grid: pd.DataFrame) -> int:
    """The first that is mostly filled, or that lacks only a name for the rows' labels."""
    filled = (grid.head(100) != "").to_numpy(bool)
    counts = filled.sum(axis=1)
    return int(
        (
            (counts > np.median(counts) / 2) | filled[:, 1:].all(axis=1) & (len(filled.T) > 1)
        ).argmax()
    )


def find_column(name: str, columns: Iterable[str], role: str, hint: str = "") -> str:
    """The column of that name, or the only one that differs in nothing but case and spaces."""
    columns = list(columns)
    if found := match(name, columns):
        return found
    shown = {_plain(column): repr(column[:40]) for column in columns}
    nearest = ", ".join(shown[key] for key in get_close_matches(_plain(name), shown, 5, cutoff=0))
    raise InputError(f"{role} {name!r} is not a column. The nearest are {nearest}. {hint}".strip())


def match(name: str, columns: Iterable[str]) -> str | None:
    alike = [column for column in columns if _plain(column) == _plain(name)]
    same = [column for column in alike if column == name] or alike
    if len(same) > 1:
        raise InputError(f"{len(same)} columns are named {name!r}. Rename one.")
    return same[0] if same else None


def _plain(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())
