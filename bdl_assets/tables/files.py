"""From a file to its cells. Text stays text here: `values` decides what it means."""

import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.core.errors import InputError
from bdl_assets.tables.delimited import read_delimited
from bdl_assets.tables.header import below_header
from bdl_assets.tables.limits import MAX_BYTES, check_size
from bdl_assets.tables.options import Reading


def read_cells(path: Path, reading: Reading) -> pd.DataFrame:
    """Indexed by row number, from 1, without empty rows."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a table's file has at most {MAX_BYTES // 10**6} MB.")
        if path.suffix.lower() in (".parquet", ".pq"):
            cells = _parquet(path)
        else:
            grid = _sheet if path.suffix.lower() in (".xlsx", ".xlsm", ".xls") else read_delimited
            cells = below_header(grid(path, reading), reading.header)
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from error
    check_size(*cells.shape)
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _parquet(path: Path) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(path)
        check_size(file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    except pa.ArrowException as error:
        raise InputError(f"this is not a readable Parquet file: {error}") from error
    named = [name for name in table.column_names if not name.startswith("__index_level_")]
    return table.select(named).to_pandas(ignore_metadata=True, date_as_object=False)


def _sheet(path: Path, reading: Reading) -> pd.DataFrame:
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
