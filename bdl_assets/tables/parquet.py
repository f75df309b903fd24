"""Reading Parquet, a folder of its parts, or Feather into columns that keep their types."""

import re
from pathlib import Path

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # or periods would be read as bare integers
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bdl_assets.core.errors import InputError
from bdl_assets.tables.limits import check_bytes, check_size

# A float could not hold a long identifier, and pandas makes one of integers with a gap.
_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_INT96_UNIT = "us"  # nanoseconds reach only from 1677 to 2262


def read_arrow(source: bytes | Path, kind: str) -> pd.DataFrame:
    try:
        table = _read_parts(source) if isinstance(source, Path) else _read_file(source, kind)
        table = table.drop_columns([n for n in table.column_names if n.startswith(_UNNAMED_INDEX)])
        table = pa.table([_for_pandas(column) for column in table.columns], table.column_names)
        return table.to_pandas(date_as_object=False, types_mapper=_INTEGERS.get)
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (pa.ArrowException, OSError, KeyError) as error:  # KeyError: an unknown time zone
        raise InputError(f"this is not a readable {kind} file: {error}") from error


def _read_file(content: bytes, kind: str) -> pa.Table:
    if kind == "Feather":
        part = ds.IpcFileFormat().make_fragment(pa.py_buffer(content))
        check_size(part.count_rows(), len(part.physical_schema))
        return pa.ipc.open_file(content).read_all()
    file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit=_INT96_UNIT)
    _check_limits([file.metadata], file.schema_arrow)
    return file.read()


def _read_parts(folder: Path) -> pa.Table:
    if (folder / "_delta_log").exists():
        raise InputError("the parts of a Delta table also hold its deleted rows. Export the table.")
    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    found = ds.dataset(folder, format=form, partitioning="hive", ignore_prefixes=[*"._", "README"])
    parts = sorted(found.get_fragments(), key=lambda part: _padded(part.path))
    if not parts:
        raise InputError("this folder holds no Parquet parts.")
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")  # not just the first part's
    _check_limits([part.metadata for part in parts], schema)
    return ds.FileSystemDataset(parts, schema, form, found.filesystem).to_table()


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)  # so part 2 precedes part 10


def _check_limits(files: list[pq.FileMetaData], schema: pa.Schema) -> None:
    check_size(sum(file.num_rows for file in files), len(schema))
    check_bytes(sum(f.row_group(i).total_byte_size for f in files for i in range(f.num_row_groups)))


def _for_pandas(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Converts the types for which pandas has no counterpart."""
    if pa.types.is_decimal(column.type):  # Arrow's cast may miss the nearest float
        if column.type.scale == 0 and any(abs(n or 0) > 2**53 for n in column.to_pylist()):
            return column
        return pa.array([n if n is None else float(n) for n in column.to_pylist()], pa.float64())
    if column.type == pa.uuid():
        return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    return column.cast(pa.time64("us"), safe=False) if pa.types.is_time64(column.type) else column
