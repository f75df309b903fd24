"""Delimited text as a grid of cells, which is NA where a row has no cell."""

import csv
import io
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.tables.header import LAYOUT_HINT
from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import Reading

# DuckDB's own guesses are off: they pass silently over the rows above a wider one.
_AS_WRITTEN = """
FROM read_csv(
    $path, delim = $separator, columns = $columns, auto_detect = false, header = false,
    quote = '"', escape = '"', null_padding = true, nullstr = chr(1), parallel = false)
"""
_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark


def read_delimited(path: Path, reading: Reading) -> pd.DataFrame:
    text = _text(path, reading)
    try:
        if reading.separator != "whitespace":
            return _by_duckdb(text, reading)
        missing = {"keep_default_na": False, "na_values": [""]}
        return pd.read_csv(io.StringIO(text), sep=r"\s+", header=None, dtype=str, **missing)
    except (duckdb.Error, pd.errors.ParserError, csv.Error) as error:
        said = " ".join(str(error).split("Possible")[0].split())[:300].rstrip(".")
        raise InputError(f"its rows do not form one table ({said}). {LAYOUT_HINT}") from error


def _text(path: Path, reading: Reading) -> str:
    try:
        text = path.read_text(encoding=reading.encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            f"this is not {reading.encoding} text. Give --encoding, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding {reading.encoding} is not a known encoding.") from error
    if "\0" in text:
        raise InputError("this is not text. If it is UTF-16, give --encoding utf-16-le.")
    text = "".join(text.split("\n", reading.skip)[reading.skip :]).rstrip("\n")
    if not text.strip():
        raise InputError(f"it has no rows{f' after --skip {reading.skip}' * bool(reading.skip)}.")
    return text + "\n"


def _by_duckdb(text: str, reading: Reading) -> pd.DataFrame:
    lines = [line[:100_000] for line in text.split("\n", 200)[:200] if line.strip()]

    def widths(separator: str) -> Counter[int]:
        return Counter(map(len, csv.reader(lines, delimiter=separator))) or Counter([1])

    def agreeing(separator: str) -> int:
        [(width, count)] = widths(separator).most_common(1)
        return count * (width > 1 and separator != reading.decimal)

    separator = reading.separator or max(_SEPARATORS, key=agreeing)
    separator = "\t" if separator in ("tab", "\\t") else separator
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator {separator!r} must be one character, tab or whitespace.")
    width = max(widths(separator))
    check_size(0, width)
    # A copy, since DuckDB reads few encodings and takes * and [ in a file's name as a pattern.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        copy = Path(folder, "table.csv")
        copy.write_text(text, encoding="utf-8")
        connection.execute("SET enable_progress_bar = false")
        columns = {f"c{i}": "VARCHAR" for i in range(width)}
        given = {"path": str(copy), "separator": separator, "columns": columns}
        [(rows,)] = connection.execute(f"SELECT count(*) {_AS_WRITTEN}", given).fetchall()
        check_size(rows - 100, width)  # before it is held; a few may be no data
        return connection.sql(_AS_WRITTEN, params=given).to_arrow_table().to_pandas()
