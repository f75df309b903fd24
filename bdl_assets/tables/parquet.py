"""Reading a Parquet file into columns that keep their types."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.core.errors import InputError
from bdl_assets.tables.limits import check_bytes, check_size


def read_parquet(content: bytes) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_size(file.metadata.num_rows, len(file.schema_arrow))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups))
        table = file.read()
        names = table.column_names
        table = table.select([i for i, n in enumerate(names) if not n.startswith("__index_level_")])
        table = pa.table([_for_pandas(column) for column in table.columns], table.column_names)
        # A float could not hold a long identifier, and pandas makes one of integers with a gap.
        return table.to_pandas(date_as_object=False, types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    except (pa.ArrowException, OSError, KeyError) as error:  # KeyError: an unknown time zone
        raise InputError(f"this is not a readable Parquet file: {error}") from error


def _for_pandas(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Converts the types for which pandas has no counterpart."""
    if pa.types.is_decimal(column.type):  # Arrow's cast may miss the nearest float
        numbers = [None if number is None else float(number) for number in column.to_pylist()]
        return pa.array(numbers, pa.float64())
    if pa.types.is_time64(column.type):
        return column.cast(pa.time64("us"), safe=False)
    return column
