"""Reading Parquet, a folder of its parts, or Feather into columns that keep their types."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # or periods would be read as bare integers
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bdl_assets.core.errors import InputError
from bdl_assets.tables.limits import check_bytes, check_size, rows_per_part

# A float could not hold a long identifier, and pandas makes one of integers with a gap.
_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_INT96_UNIT = "us"  # nanoseconds reach only from 1677 to 2262
_BUFFER_BYTES = 2**16  # of each column. Without a buffer, Arrow reads a row group at once

Batches = Callable[[], Iterator[pa.RecordBatch]]


def read_arrow(path: Path, kind: str, *, whole: bool) -> Iterator[pd.DataFrame]:
    """Gives the table `whole`, or in parts whose columns have the types of the whole."""
    try:
        opened = _open_folder if path.is_dir() else _open_feather if kind == "Feather" else _open
        schema, batches = opened(path, whole)
        in_memory = [pa.Table.from_batches(batches(), schema)] if whole else []
        gaps, long = _survey(in_memory or _tables(batches(), schema))
        places = [at for at, name in enumerate(schema.names) if not name.startswith(_UNNAMED_INDEX)]
        for table in in_memory or _tables(batches(), schema):
            columns = [_for_pandas(table[at], at in gaps, at in long) for at in places]
            frame = pa.table(columns, [schema.names[at] for at in places]).to_pandas(
                date_as_object=False, types_mapper=_INTEGERS.get
            )
            for position, at in enumerate(places):
                if at in gaps and pa.types.is_boolean(schema.types[at]):
                    frame.isetitem(position, frame.iloc[:, position].astype(object))
            yield frame
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (pa.ArrowException, OSError, KeyError) as error:  # KeyError: an unknown time zone
        raise InputError(f"this is not a readable {kind} file: {error}") from error


def _open_feather(path: Path, whole: bool) -> tuple[pa.Schema, Batches]:
    def batches() -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))

    with pa.OSFile(str(path)) as file:
        part = ds.IpcFileFormat().make_fragment(file)
        if whole:
            check_size(part.count_rows(), len(part.physical_schema))
        return part.physical_schema, batches


def _open(path: Path, whole: bool) -> tuple[pa.Schema, Batches]:
    with _parquet_file(str(path)) as file:
        if whole:
            _check_limits([file.metadata], file.schema_arrow)
        return file.schema_arrow, partial(_batches, str(path))


def _open_folder(folder: Path, whole: bool) -> tuple[pa.Schema, Batches]:
    if (folder / "_delta_log").exists():
        raise InputError("the parts of a Delta table also hold its deleted rows. Export the table.")
    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    found = ds.dataset(folder, format=form, partitioning="hive", ignore_prefixes=[*"._", "README"])
    parts = sorted(found.get_fragments(), key=lambda part: _padded(part.path))
    if not parts:
        raise InputError("this folder holds no Parquet parts.")
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")  # not just the first part's
    if whole:
        _check_limits([part.metadata for part in parts], schema)

    def column(field: pa.Field, batch: pa.RecordBatch, keys: dict[str, object]) -> pa.Array:
        if field.name in keys:
            return pa.repeat(keys[field.name], len(batch)).cast(field.type)
        if field.name in batch.schema.names:
            return batch[field.name].cast(field.type)
        return pa.nulls(len(batch), field.type)

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:  # one at a time, where a dataset's scanner would read ahead
            keys = ds.get_partition_keys(part.partition_expression)
            for batch in _batches(part.path):
                yield pa.record_batch([column(each, batch, keys) for each in schema], schema=schema)

    return schema, batches


def _parquet_file(path: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        pa.OSFile(path),
        coerce_int96_timestamp_unit=_INT96_UNIT,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
    )


def _batches(path: str) -> Iterator[pa.RecordBatch]:
    with _parquet_file(path) as file:
        size = rows_per_part(len(file.schema_arrow))
        for group in range(file.num_row_groups):  # a reader keeps what it has read of each group
            yield from file.iter_batches(size, [group])


def _tables(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Parts of one size, and a last one with the rest, however the file was divided."""
    table, size = pa.Table.from_batches([], schema), rows_per_part(len(schema))
    for batch in batches:
        table = pa.Table.from_batches([*table.to_batches(), batch], schema)
        while len(table) > size:
            yield table.slice(0, size)
            table = table.slice(size)
    yield table


def _survey(tables: Iterable[pa.Table]) -> tuple[set[int], set[int]]:
    """The places of the columns that have gaps, and of decimals that are too long for a float."""
    gaps, long = set(), set()
    for table in tables:
        for at, column in enumerate(table.columns):
            if column.null_count:
                gaps.add(at)
            is_whole = pa.types.is_decimal(column.type) and column.type.scale == 0
            if is_whole and any(abs(n or 0) > 2**53 for n in column.to_pylist()):
                long.add(at)
    return gaps, long


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)  # so part 2 precedes part 10


def _check_limits(files: list[pq.FileMetaData], schema: pa.Schema) -> None:
    check_size(sum(file.num_rows for file in files), len(schema))
    check_bytes(sum(f.row_group(i).total_byte_size for f in files for i in range(f.num_row_groups)))


def _for_pandas(column: pa.ChunkedArray, gaps: bool, long: bool) -> pa.ChunkedArray | pa.Array:
    """Converts the types for which pandas has no counterpart."""
    if pa.types.is_decimal(column.type) and not long:  # Arrow's cast may miss the nearest float
        return pa.array([n if n is None else float(n) for n in column.to_pylist()], pa.float64())
    if gaps and pa.types.is_integer(column.type) and column.type not in _INTEGERS:
        return column.cast(pa.float64())
    if column.type == pa.uuid():
        return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    return column.cast(pa.time64("us"), safe=False) if pa.types.is_time64(column.type) else column
