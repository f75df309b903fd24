"""Reading a file into cells. Text stays text here, and a typed cell keeps its type."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.tables.archives import ARROW_FORMATS, WORKBOOK_SUFFIXES, TableFile, unpack
from bdl_assets.tables.delimited import read_delimited
from bdl_assets.tables.header import data_rows
from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import SHEET_OPTION, Reading, TableError, Wording

_MISREADING_ADVICE = Wording(
    python=(
        ' If the file is misread, give separator= ("whitespace" for aligned columns), skip= for'
        " lines above the header, or header=False."
    ),
    flags=(
        " If the file is misread, give --separator (whitespace for aligned columns), --skip for"
        " lines above the header, or --no-header."
    ),
    keys=(
        ' If the file is misread, set separator ("whitespace" for aligned columns), skip for lines'
        " above the header, or header = false in [[data]]."
    ),
)
_SHEET_ADVICE = Wording.join(" If the table is on another sheet, name it with ", SHEET_OPTION, ".")


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty, numbered from 1, and how they were read."""

    cells: pd.DataFrame  # a column is text, has a typed dtype, or is `object` and mixes the two
    reading: Reading  # with the separator that was used: None for one column or a typed file
    notes: tuple[str, ...]  # on what was left out
    empty_rows: int


@contextmanager
def blaming_file(path: Path) -> Iterator[None]:
    """Starts each error with the file's path, and adds advice if the file may be misread."""
    try:
        yield
    except TableError as error:
        advice = [_MISREADING_ADVICE] if error.suggests_misreading else []
        if advice and path.suffix.lower() in WORKBOOK_SUFFIXES:
            advice.append(_SHEET_ADVICE)
        raise TableError(f"{path}: ", error.wording, *advice) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: the memory ran out. Free some, or give fewer rows.") from error


def read_cells(path: Path, reading: Reading) -> Sheet:
    separator, empty_rows = None, 0
    try:
        file = TableFile(b"", ".parquet") if path.is_dir() else unpack(path)
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from error
    notes = list(file.notes)
    if file.suffix in WORKBOOK_SUFFIXES:
        from bdl_assets.tables.workbook import read_workbook  # only this format needs calamine

        grid = read_workbook(file.content, reading, notes.append)
        cells, empty_rows = data_rows(grid, reading, notes.append)
    elif reading.sheet is not None:
        raise TableError("only a workbook has sheets. Leave out ", SHEET_OPTION, ".")
    elif file.suffix in ARROW_FORMATS:
        from bdl_assets.tables.parquet import read_arrow  # only these formats need pyarrow

        cells = read_arrow(path if path.is_dir() else file.content, ARROW_FORMATS[file.suffix])
    else:
        grid, separator = read_delimited(file.content, reading, notes.append)
        cells, empty_rows = data_rows(grid, reading, notes.append)
    check_size(*cells.shape)
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1))
    return Sheet(cells, replace(reading, separator=separator), tuple(notes), empty_rows)
