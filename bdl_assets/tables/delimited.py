"""Reading delimited text into a grid of cells, which is NA where a row has no cell."""

import csv
import io
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd

from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import Reading, TableError, Wording, setting
from bdl_assets.tables.preamble import is_comment, sift_comments

# DuckDB's detection is off, because it passes silently over the rows above a wider one.
_READ_CSV = """
FROM read_csv(
    $path, delim = $separator, columns = $columns, auto_detect = false, header = false,
    quote = '"', escape = '"', null_padding = true, nullstr = chr(1), parallel = false)
"""
_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark
_MAX_LINE = 100_000  # characters that are looked at; `csv` refuses a much longer cell
_MAX_COMMENTS = 10_000  # more lines that start with `#` are rows of data


def read_delimited(
    content: bytes, reading: Reading, note: Callable[[str], None]
) -> tuple[pd.DataFrame, str | None]:
    text = _read_text(content, reading)
    try:
        text, notes = _without_comments(text, reading)
        separator = _choose_separator(_first_lines(text), reading)
        if separator == "whitespace":
            grid = pd.read_csv(
                io.StringIO(text),
                sep=r"\s+",
                header=None,
                dtype=str,
                keep_default_na=False,
                na_values=[""],
            )
        else:
            grid = _parse_with_duckdb(text, separator)
    except (duckdb.Error, pd.errors.ParserError, csv.Error) as error:
        # DuckDB's message ends with "Possible fixes", which name options that the user lacks.
        cause = " ".join(str(error).split("Possible")[0].split())[:300].rstrip(".")
        raise TableError(
            f"its rows do not form one table ({cause}).", suggests_misreading=True
        ) from error
    if '"' in text:
        notes = [*notes, *_line_break_notes(grid)]
    for sentence in notes:
        note(sentence)
    return grid, separator if grid.shape[1] > 1 else None  # one column shows no separator


def _line_break_notes(grid: pd.DataFrame) -> list[str]:
    """Two stray quotes, such as ditto marks, make one cell of all the rows between them."""
    broken = [
        column[column.str.contains("\n", regex=False, na=False)] for _, column in grid.items()
    ]
    if not (count := sum(map(len, broken))):
        return []
    example = next(column.iloc[0] for column in broken if len(column))
    return [
        f"{count:,} cell(s) in quotes span several lines, such as {example[:60]!r}."
        " If those lines are rows, remove the stray quotes."
    ]


def _without_comments(text: str, reading: Reading) -> tuple[str, list[str]]:
    """Removes the comments above the table. Returns the rest, and notes on what was removed."""
    comments, end = [], 0
    for line in re.finditer(r".*\n", text):
        if is_comment(line[0]):
            comments.append(line[0][:-1][:_MAX_LINE])
        elif line[0].strip(_SEPARATORS + " \n"):
            break
        end = line.end()
    if not comments or end == len(text) or len(comments) > _MAX_COMMENTS:
        return text, []
    first_lines = _first_lines(text[end:])
    split = partial(_split, separator=_choose_separator(first_lines, reading))
    sifted = sift_comments(comments, [split(line) for line in first_lines], split, reading.header)
    return "\n".join([*sifted.kept, text[end:]]), sifted.notes


def _split(line: str, separator: str) -> list[str]:
    if separator == "whitespace":
        return re.findall(r'"[^"]*"|\S+', line)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _first_lines(text: str) -> list[str]:
    return [line[:_MAX_LINE] for line in text.split("\n", 200)[:200] if line.strip()]


def _read_text(content: bytes, reading: Reading) -> str:
    # The standard library's reader of byte-order marks is in `json`. Where there is no mark it
    # guesses from NUL bytes, and then it answers with other names than these.
    marked = json.detect_encoding(content)
    encoding = marked if marked in ("utf-8-sig", "utf-16", "utf-32") else reading.encoding
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        if encoding != reading.encoding:
            raise TableError(
                f"it starts with the mark of {encoding.removesuffix('-sig')}, but goes on in"
                " another encoding or is cut short. Save the file again."
            ) from error
        option = Wording(python="encoding=", flags="--encoding", keys="encoding in [[data]]")
        raise TableError(
            f"this is not {encoding} text. Give ", option, ", such as cp1252 or utf-16-le."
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
    if separator != "whitespace" and (len(separator) != 1 or separator in '"\r\n'):
        raise TableError(
            _option("separator", separator, quoted=True),
            " must be one character, tab or whitespace.",
        )
    return separator


def _parse_with_duckdb(text: str, separator: str) -> pd.DataFrame:
    width = max(_row_widths(_first_lines(text), separator))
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
