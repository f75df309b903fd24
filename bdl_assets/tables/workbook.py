"""Reading a sheet of a workbook into a grid of cells, each of the type that Excel gave it."""

import io
import zipfile
from collections.abc import Callable
from datetime import date, datetime

import numpy as np
import pandas as pd
import python_calamine as calamine

from bdl_assets.core.errors import InputError
from bdl_assets.tables.archives import UNPACKING_ERRORS
from bdl_assets.tables.limits import MAX_CELLS, check_inflation, check_size
from bdl_assets.tables.options import SHEET_OPTION, Reading, TableError, Wording


def read_workbook(content: bytes, reading: Reading, note: Callable[[str], None]) -> pd.DataFrame:
    """Returns the rows that have a value, with an empty string in each empty cell."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):  # an xls file is not packed
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_inflation(len(content), sum(member.file_size for member in members))
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        shown = {s.name: s.visible == calamine.SheetVisibleEnum.Visible for s in sheets}
        titles = ", ".join(repr(name) + ("" if shown[name] else " (hidden)") for name in shown)
        advice = Wording.join("Choose with ", SHEET_OPTION, f" among {titles}.")
        if reading.sheet is None:
            names, lacking = [name for name in shown if shown[name]], "visible sheet"
        else:
            names = [name for name in shown if name.casefold() == reading.sheet.casefold()]
            lacking = f"sheet {reading.sheet!r}"
        if not names:
            raise TableError(f"it has no {lacking}. ", advice)
        grid = _read_grid(book.get_sheet_by_name(names[0], load_merged_cells=True), reading)
    except (calamine.CalamineError, *UNPACKING_ERRORS) as error:
        remedy = "Save the table alone as xlsx or CSV."
        raise InputError(f"this is not a readable workbook ({error}). {remedy}") from error
    if grid.empty and len(sheets) > 1:
        raise TableError(f"the sheet {names[0]!r} has no rows. ", advice)
    if reading.sheet is None and len(sheets) > 1:
        note(f"Of the {len(sheets)} sheets, the first visible one, {names[0]!r}, was read.")
    return grid


def _read_grid(sheet: calamine.CalamineSheet, reading: Reading) -> pd.DataFrame:
    height, width = (last + 1 for last in sheet.end or (-1, -1))
    if height * width > 2 * MAX_CELLS:
        raise InputError(
            f"the sheet {sheet.name!r} reaches to row {height:,} and column {width:,}, past the"
            f" limit of {MAX_CELLS:,} cells. If those cells are strays, delete them."
        )
    cells = np.array(sheet.to_python(False, preserve_errors=True), object, ndmin=2)
    filled = cells != ""
    for (top, left), (bottom, right) in sorted(sheet.merged_cell_ranges):
        if top < height and left < width:
            # A title, a heading or a remark that spans columns is no value of each of them.
            spread = filled[reading.skip : top, left : right + 1].any(0)
            spread &= (cells[top] != "").sum() > 1
            spread[0] = True
            cells[top : bottom + 1, left + np.flatnonzero(spread)] = cells[top, left]
    filled[: reading.skip] = False
    rows = np.flatnonzero(filled.any(axis=1))
    # Without a header, columns are named by position, so an empty one keeps its place.
    kept = np.flatnonzero((cells[rows] != "").any(axis=0) | (not reading.header))
    check_size(len(rows) - 100, len(kept))  # allowing for titles
    return pd.DataFrame(np.frompyfunc(_typed, 1, 1)(cells[np.ix_(rows, kept)]), rows, dtype=object)


def _typed(cell: object) -> object:
    """calamine gives a whole number as a float, and a moment at midnight as a date."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return int(cell)
    if type(cell) is date:
        return datetime(cell.year, cell.month, cell.day)
    return cell.value if isinstance(cell, calamine.CellError) else cell
