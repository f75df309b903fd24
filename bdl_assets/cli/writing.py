"""Writing a table of results as CSV or Parquet, part by part."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from bdl_assets.cli.tables import PATH
from bdl_assets.core.errors import InputError
from bdl_assets.core.files import open_output
from bdl_assets.core.formatting import escape_formula

if TYPE_CHECKING:
    import pandas as pd

out_option = click.option(
    "--out", type=PATH, metavar="FILE", help="A .csv or .parquet file. Default: CSV, printed."
)


def check_out(out: Path | None, file: Path | None) -> None:
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out} must end in .csv or .parquet.")
    if out and file and out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out {out} is the table itself, which was left as it is.")
    if out and file and file.is_dir() and out.resolve().is_relative_to(file.resolve()):
        raise InputError(f"--out {out} would become a part of the table {file}. Choose another.")


def write_table(table: "pd.DataFrame", out: Path | None) -> None:
    write_parts([table], out, table.iloc[:0, :0])


def write_parts(
    parts: "Iterable[pd.DataFrame]", out: Path | None, examples: "pd.DataFrame"
) -> None:
    """`out` appears only once it is complete. Without it, each part is printed as it comes.

    `examples` are rows of the first columns that show what one part may not: the type of a column
    that is empty there, and how finely its times must be written.
    """
    parts = iter(parts)
    parts = chain([next(parts)], parts)  # an error in the first part leaves not even a folder
    if out is None:
        sys.stdout.writelines(_csv(parts, examples))
        return
    with open_output(out) as file:
        if out.suffix.lower() == ".parquet":
            _write_parquet(parts, file, examples)
        else:
            file.writelines(text.encode() for text in _csv(parts, examples))


def _csv(parts: "Iterable[pd.DataFrame]", examples: "pd.DataFrame") -> Iterator[str]:
    import pandas as pd

    for number, part in enumerate(parts):
        table = part.rename(columns=escape_formula)
        for at, (_, column) in enumerate(part.items()):
            if column.dtype == bool:
                table.isetitem(at, column.map({True: "true", False: "false"}))
            elif column.dtype.kind in "OU":
                table.isetitem(at, column.astype(object).map(escape_formula))
            elif column.dtype.kind in "Mm" and at < examples.shape[1]:
                text = pd.concat([column, examples.iloc[:, at]]).astype("string")
                table.isetitem(at, text.array[: len(column)])
        yield table.to_csv(index=False, header=not number, lineterminator="\n")


def _write_parquet(
    parts: "Iterator[pd.DataFrame]", file: BinaryIO, examples: "pd.DataFrame"
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = _with_plain_cells(next(parts))
    schema = pa.Schema.from_pandas(first, preserve_index=False)
    shown = pa.Schema.from_pandas(_with_plain_cells(examples), preserve_index=False).types
    for at, field in enumerate(schema):
        if pa.types.is_dictionary(field.type):  # a later part may have more categories
            wide = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            schema = schema.set(at, field.with_type(wide))
        elif at < len(shown) and (pa.types.is_null(field.type) or pa.types.is_decimal(field.type)):
            schema = schema.set(at, field.with_type(shown[at]))
    tables = (
        pa.Table.from_pandas(part, schema, preserve_index=False)
        for part in chain([first], map(_with_plain_cells, parts))
    )
    table = next(tables)
    with pq.ParquetWriter(file, table.schema) as writer:
        for each in chain([table], tables):
            writer.write_table(each)


def _with_plain_cells(table: "pd.DataFrame") -> "pd.DataFrame":
    """A column of mixed types, as a workbook's may be, becomes text."""
    from pandas.api.types import infer_dtype

    from bdl_assets.tables.typed import as_text

    table = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype == object and infer_dtype(column) in ("mixed", "mixed-integer"):
            table[name] = as_text(column).mask(column.isna())
    return table
