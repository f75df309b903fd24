"""Reading delimited text into a grid of cells, which is NA where a row has no cell."""

import csv
import io
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd

from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import Reading, TableError, Wording, setting

# DuckDB's detection is off, because it passes silently over the rows above a wider one.
_READ_CSV = """
FROM read_csv(
    $path, delim = $separator, columns = $columns, auto_detect = false, header = false,
    quote = '"', escape = '"', null_padding = true, nullstr = chr(1), parallel = false)
"""
_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark


def read_delimited(path: Path, reading: Reading) -> pd.DataFrame:
    text = _read_text(path, reading)
    try:
        if reading.separator != "whitespace":
            return _parse_with_duckdb(text, reading)
        return pd.read_csv(
            io.StringIO(text),
            sep=r"\s+",
            header=None,
            dtype=str,
            keep_default_na=False,
            na_values=[""],
        )
    except (duckdb.Error, pd.errors.ParserError, csv.Error) as error:
        # DuckDB's message ends with "Possible fixes", which name options that the user lacks.
        cause = " ".join(str(error).split("Possible")[0].split())[:300].rstrip(".")
        raise TableError(
            f"its rows do not form one table ({cause}).", suggests_misreading=True
        ) from error


def _read_text(path: Path, reading: Reading) -> str:
    try:
        text = path.read_text(encoding=reading.encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        option = Wording(python="encoding=", flags="--encoding", keys="encoding in [[data]]")
        raise TableError(
            f"this is not {reading.encoding} text. Give ", option, ", such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise TableError(
            _option("encoding", reading.encoding), " is not a known encoding."
        ) from error
    if "\0" in text:
        raise TableError(
            "this is not text. If it is UTF-16, give ", _option("encoding", "utf-16-le"), "."
        )
    text = "".join(text.split("\n", reading.skip)[reading.skip :]).rstrip("\n")
    if not text.strip():
        if reading.skip:
            raise TableError("it has no rows after ", _option("skip", reading.skip), ".")
        raise TableError("it has no rows.")
    return text + "\n"


def _option(name: str, value: str | int, *, quoted: bool = False) -> Wording:
    """Names a field of `Reading` together with its value."""
    return Wording(
        python=f"{name}={value!r}",
        flags=f"--{name} {value!r}" if quoted else f"--{name} {value}",
        keys=setting(name, value),
    )


def _row_widths(lines: list[str], separator: str) -> Counter[int]:
    """Counts how many rows have each number of cells."""
    return Counter(map(len, csv.reader(lines, delimiter=separator))) or Counter([1])


def _choose_separator(lines: list[str], reading: Reading) -> str:
    """Returns the user's separator, or else the one that gives the most rows of one width."""

    def rows_of_usual_width(separator: str) -> int:
        [(width, rows)] = _row_widths(lines, separator).most_common(1)
        return rows if width > 1 and separator != reading.decimal else 0

    separator = reading.separator or max(_SEPARATORS, key=rows_of_usual_width)
    if separator in ("tab", "\\t"):
        return "\t"
    if len(separator) != 1 or separator in '"\r\n':
        raise TableError(
            _option("separator", separator, quoted=True),
            " must be one character, tab or whitespace.",
        )
    return separator


def _parse_with_duckdb(text: str, reading: Reading) -> pd.DataFrame:
    first_lines = [line[:100_000] for line in text.split("\n", 200)[:200] if line.strip()]
    separator = _choose_separator(first_lines, reading)
    width = max(_row_widths(first_lines, separator))
    check_size(0, width)
    # DuckDB reads a copy, since it knows few encodings and takes * and [ in a name as a pattern.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        copy = Path(folder, "table.csv")
        copy.write_text(text, encoding="utf-8")
        connection.execute("SET enable_progress_bar = false")
        columns = {f"c{i}": "VARCHAR" for i in range(width)}
        params = {"path": str(copy), "separator": separator, "columns": columns}
        [(rows,)] = connection.execute(f"SELECT count(*) {_READ_CSV}", params).fetchall()
        # Check before the rows are in memory, allowing for titles and empty lines.
        check_size(rows - 100, width)
        return connection.sql(_READ_CSV, params=params).to_arrow_table().to_pandas()
