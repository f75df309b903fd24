"""Reading a sheet of an xlsx file into a grid of cells, each of the type that Excel gave it."""

import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import MAX_ROW

from bdl_assets.core.errors import InputError
from bdl_assets.tables.archives import UNPACKING_ERRORS
from bdl_assets.tables.limits import MAX_CELLS, check_bytes, check_size
from bdl_assets.tables.options import SHEET_OPTION, Reading, TableError, Wording

# openpyxl has no error class for a damaged file: it passes on whatever its parsing meets.
_DAMAGE = (*UNPACKING_ERRORS, LookupError, ValueError, TypeError, SyntaxError, OSError)
_MAX_INFLATION = 100  # of a large file when it is unpacked; each real cell has its own address
_MAX_SCANNED = 5 * MAX_CELLS  # places up to each row's last cell, be it only formatted
_COPY_ADVICE = "Copy the table alone into a new workbook, or save it as CSV."


def read_workbook(content: bytes, reading: Reading, note: Callable[[str], None]) -> pd.DataFrame:
    """Returns the rows that have a value, with an empty string in each empty cell."""
    try:
        _check_unpacked_size(content)
        # openpyxl warns of styles and extensions that it would lose on saving.
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            closing(
                openpyxl.load_workbook(
                    io.BytesIO(content), read_only=True, data_only=True, keep_links=False
                )
            ) as workbook,
        ):
            sheets = workbook.worksheets
            sheet = _choose_sheet(sheets, reading.sheet)
            grid = _read_grid(sheet, reading)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError("this is not a readable xlsx file. Save it as xlsx or CSV.") from error
    if grid.empty and len(sheets) > 1:
        raise TableError(f"the sheet {sheet.title!r} has no rows. ", _sheet_advice(sheets))
    if reading.sheet is None and len(sheets) > 1:
        note(f"Of the {len(sheets)} sheets, the first visible one, {sheet.title!r}, was read.")
    return grid


def _check_unpacked_size(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_bytes(size)
    if size > max(10**7, _MAX_INFLATION * len(content)):
        raise InputError(
            f"it unpacks to {size // 10**6} MB, over {_MAX_INFLATION} times its size."
            f" {_COPY_ADVICE}"
        )


def _choose_sheet(sheets: list[ReadOnlyWorksheet], name: str | None) -> ReadOnlyWorksheet:
    for sheet in sheets:
        if name is None and sheet.sheet_state == "visible":
            return sheet
        if name is not None and sheet.title.casefold() == name.casefold():  # as in Excel
            return sheet
    problem = "it has no visible sheet. " if name is None else f"it has no sheet {name!r}. "
    raise TableError(problem, _sheet_advice(sheets))


def _sheet_advice(sheets: list[ReadOnlyWorksheet]) -> Wording:
    titles = [
        repr(sheet.title) if sheet.sheet_state == "visible" else f"{sheet.title!r} (hidden)"
        for sheet in sheets
    ]
    return Wording.join("Choose with ", SHEET_OPTION, f" among {', '.join(titles)}.")


def _read_grid(sheet: ReadOnlyWorksheet, reading: Reading) -> pd.DataFrame:
    """Keeps only the cells with a value, since a sheet has room for 17 billion."""
    sheet.reset_dimensions()  # the size that a sheet claims may be far too large, or too small
    columns: dict[int, dict[int, object]] = defaultdict(dict)
    rows: list[int] = []
    scanned = width = 0
    for row, values in enumerate(sheet.iter_rows(values_only=True), 1):
        scanned += len(values)
        if scanned > _MAX_SCANNED or row > MAX_ROW:
            raise InputError(
                f"the sheet {sheet.title!r} has cells or formatting far outside its table."
                f" {_COPY_ADVICE}"
            )
        if row <= reading.skip or values.count(None) == len(values):
            continue
        for column, value in enumerate(values, 1):
            if value is not None and value != "":
                columns[column][row] = value
                width = max(width, column)
        rows.append(row)
        if row * width > 2 * MAX_CELLS:
            raise InputError(
                f"the sheet {sheet.title!r} reaches to {get_column_letter(width)}{row}, past the"
                f" limit of {MAX_CELLS:,} cells. If those cells are strays, delete them."
            )
    # Without a header, columns are named by position, so an empty one keeps its place.
    kept = sorted(columns) if reading.header else list(range(1, width + 1))
    check_size(len(rows) - 100, len(kept))  # allowing for titles
    cells = {column: [columns[column].get(row, "") for row in rows] for column in kept}
    return pd.DataFrame(cells, index=rows, dtype=object)
