"""Reading a file into cells. Text stays text here: `values` decides what it means."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.core.errors import InputError
from bdl_assets.tables.delimited import read_delimited
from bdl_assets.tables.header import below_header
from bdl_assets.tables.limits import MAX_BYTES, check_size
from bdl_assets.tables.options import Reading, TableError, Wording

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


@contextmanager
def blaming_file(path: Path) -> Iterator[None]:
    """Starts each error with the file's path, and adds advice if the file may be misread."""
    try:
        yield
    except TableError as error:
        advice = _MISREADING_ADVICE if error.suggests_misreading else ""
        raise TableError(f"{path}: ", error.wording, advice) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_cells(path: Path, reading: Reading) -> pd.DataFrame:
    """Returns the rows that are not empty, numbered from 1."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a table's file has at most {MAX_BYTES // 10**6} MB.")
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            cells = _read_parquet(path)
        elif suffix in (".xlsx", ".xlsm", ".xls"):
            cells = below_header(_read_sheet(path, reading), reading.header)
        else:
            cells = below_header(read_delimited(path, reading), reading.header)
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from error
    check_size(*cells.shape)
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(path)
        check_size(file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    except pa.ArrowException as error:
        raise InputError(f"this is not a readable Parquet file: {error}") from error
    named = [name for name in table.column_names if not name.startswith("__index_level_")]
    return table.select(named).to_pandas(ignore_metadata=True, date_as_object=False)


def _read_sheet(path: Path, reading: Reading) -> pd.DataFrame:
    try:
        return pd.read_excel(
            path,
            engine="openpyxl",
            header=None,
            dtype=str,
            na_filter=False,
            skiprows=reading.skip,
        )
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError("this is not a readable xlsx file. Save it as xlsx or CSV.") from error
