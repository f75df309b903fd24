"""How large a table may be, as it is read and once it is encoded."""

from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import TableError, Wording

MAX_BYTES = 500_000_000  # unpacked
MAX_INFLATION = 100
MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_CELLS = 20_000_000
MAX_INDICATORS = 100  # of one column. A sweep takes no column with more levels
MAX_LEVELS = 250_000  # a column with more is read as text
MAX_TEXT_LENGTH, MAX_TOKENS = 300, 50_000  # of a cell; a column's words and groups of letters
MAX_CLASSES = 100
MAX_INPUTS = 1_000
MAX_VALUES = 30_000_000  # rows × inputs
# A table that is read part by part may have any number of rows and bytes.
PART_ROWS, PART_CELLS, MAX_PART_COLUMNS = 20_000, 500_000, 20_000


def rows_per_part(columns: int) -> int:
    if columns > MAX_PART_COLUMNS:
        raise InputError(f"the table has more than the limit of {MAX_PART_COLUMNS:,} columns.")
    return min(PART_ROWS, PART_CELLS // max(columns, 1))


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"a table's file has at most {MAX_BYTES // 10**6} MB, packed or unpacked.")


def check_inflation(packed: int, unpacked: int) -> None:
    """Of a workbook, in which each real cell has its own address and so packs only so far."""
    check_bytes(unpacked)
    if unpacked > max(10**7, MAX_INFLATION * packed):
        raise InputError(
            f"it unpacks to {unpacked // 10**6} MB, over {MAX_INFLATION} times its size."
            " Copy the table alone into a new workbook, or save it as CSV."
        )


def check_size(rows: int, columns: int) -> None:
    for count, limit, noun in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"the table has more than the limit of {limit:,} {noun}.")


def check_encoded_size(rows: int, inputs: int) -> None:
    if inputs > MAX_INPUTS or rows * inputs > MAX_VALUES:
        raise TableError(
            f"its columns and categories make {inputs:,} inputs on {rows:,} rows."
            f" The limits are {MAX_INPUTS:,} inputs and {MAX_VALUES:,} values. ",
            Wording(
                python="Drop some columns from the DataFrame.",
                flags="Leave some out with --drop.",
                keys="Leave some out with drop in [[data]].",
            ),
        )
