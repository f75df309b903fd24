"""How large a table may be."""

from bdl_assets.core.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 500_000_000, 1_000_000, 500, 20_000_000


def check_size(rows: int, columns: int) -> None:
    for count, most, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(f"the table has more than the limit of {most:,} {what}.")
