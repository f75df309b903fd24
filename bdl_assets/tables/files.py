"""Reading a file into cells. Text stays text here, and a typed cell keeps its type."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.tables.archives import ARROW_FORMATS, WORKBOOK_SUFFIXES, TableFile, unpack
from bdl_assets.tables.delimited import read_delimited
from bdl_assets.tables.header import data_rows, kept_columns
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


class PartsReader:
    """Reads a table part by part, as often as it is asked to.

    `reading`, `notes` and `empty_rows` are as in a `Sheet`, once all parts have been read. If the
    table is to be read `whole`, it must be within the limits, and is one part.
    """

    def __init__(self, file: TableFile, reading: Reading, *, whole: bool) -> None:
        if reading.sheet is not None and file.suffix not in WORKBOOK_SUFFIXES:
            raise TableError("only a workbook has sheets. Leave out ", SHEET_OPTION, ".")
        self._file, self._options = file, reading
        self._whole = whole or file.suffix in WORKBOOK_SUFFIXES
        self.reading = replace(reading, separator=None)
        self.notes: list[str] = []
        self.empty_rows = 0

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The rows are numbered from 1. A part is empty only if the table is."""
        return iter([self._cells]) if self._whole else self._numbered_parts()

    @cached_property
    def _cells(self) -> pd.DataFrame:
        cells = pd.concat(self._numbered_parts())
        check_size(*cells.shape)
        return cells

    def _numbered_parts(self) -> Iterator[pd.DataFrame]:
        rows = 0
        for part in self._parts():
            if len(part):
                yield part.set_axis(pd.RangeIndex(rows + 1, rows + len(part) + 1))
                rows += len(part)
        if not rows:
            yield part.set_axis(pd.RangeIndex(1, 1))

    def _parts(self) -> Iterator[pd.DataFrame]:
        file, options = self._file, self._options
        self.notes = list(file.notes)
        if file.suffix in ARROW_FORMATS:
            from bdl_assets.tables.parquet import read_arrow  # only these formats need pyarrow

            yield from read_arrow(file.path, ARROW_FORMATS[file.suffix], whole=self._whole)
            return
        grids: Iterable[pd.DataFrame] = self._grids(self.notes.append)
        if self._whole:
            grids = list(grids)
        columns = kept_columns(grids, options) if self._whole else self._columns
        typed = next(iter(grids)) if file.suffix in WORKBOOK_SUFFIXES else None
        notes: list[str] = []  # they follow those on the grids, whichever come first
        self.empty_rows = yield from data_rows(grids, columns, options, notes.append, typed)
        self.notes += notes

    @cached_property
    def _columns(self) -> list[int]:
        return kept_columns(self._grids(lambda _: None), self._options)

    def _grids(self, note: Callable[[str], None]) -> Iterator[pd.DataFrame]:
        with self._file.open() as stream:
            if self._file.suffix in WORKBOOK_SUFFIXES:
                from bdl_assets.tables.workbook import read_workbook  # only this needs calamine

                yield read_workbook(stream.read(), self._options, note)
                return
            for grid, separator in read_delimited(stream, self._options, note, whole=self._whole):
                if grid.shape[1] > 1:
                    self.reading = replace(self.reading, separator=separator)
                yield grid


@contextmanager
def open_table(path: Path, reading: Reading, *, whole: bool = False) -> Iterator[PartsReader]:
    with unpack(path, whole=whole) as file:
        yield PartsReader(file, reading, whole=whole)


def read_cells(path: Path, reading: Reading) -> Sheet:
    with open_table(path, reading, whole=True) as table:
        [cells] = table
    return Sheet(cells, table.reading, tuple(table.notes), table.empty_rows)
