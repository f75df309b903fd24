"""Reading delimited text into grids of cells, which are NA where a row has no cell.

The parser is `csv`, since it tells a missing cell from an empty one, which pandas does not.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO

import pandas as pd

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count
from bdl_assets.tables.limits import MAX_BYTES, check_size, rows_per_part
from bdl_assets.tables.options import Reading, TableError, Wording, setting
from bdl_assets.tables.preamble import is_comment, table_lines_among

_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"?'  # if it is not closed, it goes on in the next line
_LAYOUT_LINES = 200
_MAX_LINE = 100_000  # characters of a line that are looked at to find the layout
_MAX_CELL = 2_000_000  # characters
_MAX_COMMENTS = 10_000  # more lines that start with `#` are rows of data


def read_delimited(
    stream: IO[bytes], reading: Reading, note: Callable[[str], None], *, whole: bool
) -> Iterator[tuple[pd.DataFrame, str]]:
    """Gives one grid after another, and their separator. The index counts the file's rows.

    A table that is to be read `whole` is refused as soon as it is past the limits.
    """
    users_limit = csv.field_size_limit(_MAX_CELL)  # `csv` has one for the whole process
    height, broken, example = 0, 0, ""
    try:
        lines = _decode(stream, reading)
        head = _without_comments(lines, reading, note)
        separator = _choose_separator(head, reading)
        for block, width in _blocks(_rows(chain(head, lines), separator, strict=True)):
            height += len(block)
            if whole:
                check_size(height - 100, width)  # allowing for titles
            rows = pd.RangeIndex(height - len(block), height)
            grid = pd.DataFrame(dict(enumerate(zip_longest(*block))), rows, dtype="string")
            spanning = [cells[cells.str.contains("\n", regex=False)] for _, cells in grid.items()]
            if len(found := pd.concat(spanning).sort_index(kind="stable")):
                broken, example = broken + len(found), example or found.iloc[0]
            yield grid, separator
    except csv.Error as error:
        raise TableError(
            f"its rows do not form one table ({error}). Look for a stray quote.",
            suggests_misreading=True,
        ) from error
    finally:
        csv.field_size_limit(users_limit)
    if broken:  # two stray quotes, such as ditto marks, make one cell of the rows between
        note(
            f"Quotes span several lines in {count(broken, 'cell')}, such as"
            f" {example[:60]!r}. If those lines are rows, remove the stray quotes."
        )


def _blocks(rows: Iterable[list[str]]) -> Iterator[tuple[list[list[str]], int]]:
    """The rows of each part, and the greatest width so far."""
    block: list[list[str]] = []
    width = size = 0
    for row in rows:
        if len(row) > width:
            width, size = len(row), rows_per_part(len(row))
        if len(block) >= size:
            yield block, width
            block = []
        block.append(row)
    if block:
        yield block, width


def _rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Parses the lines that are not blank. If `strict`, a quote that is not closed is an error."""
    delimiter = " " if separator == "whitespace" else separator
    lines = lines if separator == " " else _without_padding(lines, separator)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=separator != " ", strict=strict)
    return filter(None, rows)


def _without_padding(lines: Iterable[str], separator: str) -> Iterator[str]:
    """`csv` takes neither tabs among aligned spaces, nor spaces after a line or a closing quote."""
    aligned, opening = separator == "whitespace", ""
    quoted = re.compile(
        rf"(?<!\S)({_QUOTED})" if aligned else rf"(?<![^{re.escape(separator)}]) *({_QUOTED}) *"
    )
    for line in lines:
        if not (aligned or opening or '"' in line):
            yield line
            continue
        parts = quoted.split(opening + line)
        if aligned:
            parts[::2] = [part.replace("\t", " ") for part in parts[::2]]
            parts[-1] = parts[-1] and parts[-1].rstrip(" \n") + "\n"
        yield "".join(parts).removeprefix(opening)
        opening = "" if parts[-1] else '"'  # the line's end lies within quotes


def _without_comments(
    lines: Iterator[str], reading: Reading, note: Callable[[str], None]
) -> list[str]:
    """Takes enough lines to show the layout, and returns those that belong to the table."""
    comments: list[str] = []
    top, body = [], []
    for line in lines:
        if is_comment(line) and len(comments) <= _MAX_COMMENTS:
            comments.append(line[:-1][:_MAX_LINE])
        elif line.strip(_SEPARATORS + " \n"):
            body = [line, *islice(lines, _LAYOUT_LINES)]
            break
        top.append(line)
    if not body and not any(map(str.strip, top)):
        after = (" after ", _option_with_value("skip", reading.skip)) if reading.skip else ()
        raise TableError("it has no rows", *after, ".")
    if not comments or not body or len(comments) > _MAX_COMMENTS:
        return top + body
    separator = _choose_separator(body, reading)

    def split(line: str) -> list[str]:
        return [cell.strip() for cell in next(_rows([line.rstrip("\n") + "\n"], separator), [])]

    rows = [split(line) for line in _first_lines(body)] or [[]]
    kept = table_lines_among(comments, rows, split, reading.header, note)
    return [line + "\n" for line in kept] + body


def _first_lines(lines: list[str]) -> list[str]:
    return [line[:-1][:_MAX_LINE] + "\n" for line in lines[:_LAYOUT_LINES] if line.strip()]


def _choose_separator(lines: list[str], reading: Reading) -> str:
    """Returns the user's separator, or else the one that gives the most rows of one width."""
    sample = _first_lines(lines)

    def rows_of_usual_width(separator: str) -> int:
        [(width, rows)] = Counter(map(len, _rows(sample, separator))).most_common(1) or [(1, 0)]
        return rows if width > 1 and separator != reading.decimal else 0

    separator = reading.separator or max(_SEPARATORS, key=rows_of_usual_width)
    if separator in ("tab", "\\t"):
        return "\t"
    if separator != "whitespace" and (len(separator) != 1 or separator in '"\r\n'):
        option = _option_with_value("separator", separator, quoted=True)
        raise TableError(option, " must be one character, tab or whitespace.")
    return separator


def _decode(stream: IO[bytes], reading: Reading) -> Iterator[str]:
    """The lines after those to skip. Each ends in a line feed."""
    # The standard library's reader of byte-order marks is in `json`. Where there is no mark it
    # guesses from NUL bytes, and then it answers with other names than these.
    marked = json.detect_encoding(stream.read(4))
    encoding = marked if marked in ("utf-8-sig", "utf-16", "utf-32") else reading.encoding
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_BYTES), "")):
                if "\0" in line:
                    option = _option_with_value("encoding", "utf-16-le")
                    raise TableError("this is not text. If it is UTF-16, give ", option, ".")
                if len(line) == MAX_BYTES:
                    raise InputError(f"line {number + 1:,} has over {MAX_BYTES // 10**6} MB.")
                if number >= reading.skip:
                    bare = line if number else line.removeprefix("\ufeff")
                    yield bare if line[-1] == "\n" else bare + "\n"
    except UnicodeError as error:
        if encoding != reading.encoding:
            raise TableError(
                f"it starts with the mark of {encoding.removesuffix('-sig')}, but goes on in"
                " another encoding or is cut short. Save the file again."
            ) from error
        cause = f"this is not {encoding} text. If Excel saved it on Windows, give "
        option = _option_with_value("encoding", "cp1252")
        raise TableError(cause, option, ", or the code page of its language.") from error
    except LookupError as error:
        raise TableError(
            _option_with_value("encoding", reading.encoding), " is not a known encoding."
        ) from error


def _option_with_value(name: str, value: str | int, *, quoted: bool = False) -> Wording:
    return Wording(
        python=f"{name}={value!r}",
        flags=f"--{name} {value!r}" if quoted else f"--{name} {value}",
        keys=setting(name, value),
    )
