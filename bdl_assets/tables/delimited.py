"""Reading delimited text into a grid of cells, which is NA where a row has no cell.

The parser is `csv`, since it tells a missing cell from an empty one, which pandas does not.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest

import pandas as pd

from bdl_assets.core.formatting import count
from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import Reading, TableError, Wording, setting
from bdl_assets.tables.preamble import is_comment, table_lines_among

_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_MAX_LINE = 100_000  # characters of a line that are looked at to find the layout
_MAX_CELL = 2_000_000  # characters
_MAX_COMMENTS = 10_000  # more lines that start with `#` are rows of data


def read_delimited(
    content: bytes, reading: Reading, note: Callable[[str], None]
) -> tuple[pd.DataFrame, str | None]:
    """Returns the grid and its separator, which is None for one column."""
    text = _decode(content, reading)
    users_limit = csv.field_size_limit(_MAX_CELL)  # `csv` has one for the whole process
    try:
        text = _without_comments(text, reading, note)
        separator = _choose_separator(text, reading)
        grid = _read_grid(text, separator)
    except csv.Error as error:
        raise TableError(
            f"its rows do not form one table ({error}). Look for a stray quote.",
            suggests_misreading=True,
        ) from error
    finally:
        csv.field_size_limit(users_limit)
    broken = pd.concat(cells[cells.str.contains("\n", regex=False)] for _, cells in grid.items())
    if len(broken):  # two stray quotes, such as ditto marks, make one cell of the rows between
        note(
            f"Quotes span several lines in {count(len(broken), 'cell')}, such as"
            f" {broken.iloc[0][:60]!r}. If those lines are rows, remove the stray quotes."
        )
    return grid, separator if grid.shape[1] > 1 else None


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Parses the lines that are not blank. If `strict`, a quote that is not closed is an error."""
    delimiter = " " if separator == "whitespace" else separator
    # `csv` takes neither tabs among aligned spaces, nor a space after a line or a closing quote.
    if separator == "whitespace":
        parts = re.split(rf"(?<!\S)({_QUOTED})", text + "\n")
        parts[::2] = [re.sub(r"(?<! ) +\n", "\n", part.replace("\t", " ")) for part in parts[::2]]
        text = "".join(parts)
    elif separator != " " and '" ' in text:
        text = "".join(re.split(rf"(?<![^\n{re.escape(separator)}]) *({_QUOTED}) *", text))
    lines = (line[0] for line in re.finditer(r".*\n?", text))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=separator != " ", strict=strict)
    return filter(None, rows)


def _read_grid(text: str, separator: str) -> pd.DataFrame:
    """Works in blocks, so that a table past the limits is refused before it fills the memory."""
    check_size(0, max(map(len, _rows(_first_lines(text), separator)), default=0))
    rows, blocks, height = _rows(text, separator, strict=True), [], 0
    while block := list(islice(rows, 2000)):
        height += len(block)
        check_size(height - 100, max(map(len, block)))  # allowing for titles
        blocks.append(pd.DataFrame(dict(enumerate(zip_longest(*block))), dtype="string"))
    return pd.concat(blocks, ignore_index=True)


def _without_comments(text: str, reading: Reading, note: Callable[[str], None]) -> str:
    comments, end = [], 0
    for line in re.finditer(r".*\n", text):
        if is_comment(line[0]):
            comments.append(line[0][:-1][:_MAX_LINE])
        elif line[0].strip(_SEPARATORS + " \n"):
            break
        end = line.end()
    if not comments or end == len(text) or len(comments) > _MAX_COMMENTS:
        return text
    text = text[end:]
    separator = _choose_separator(text, reading)

    def split(line: str) -> list[str]:
        return [cell.strip() for cell in next(_rows(line, separator), [])]

    body = [split(line) for line in _first_lines(text).split("\n")]
    return "\n".join([*table_lines_among(comments, body, split, reading.header, note), text])


def _first_lines(text: str) -> str:
    return "\n".join(line[:_MAX_LINE] for line in text.split("\n", 200)[:200] if line.strip())


def _choose_separator(text: str, reading: Reading) -> str:
    """Returns the user's separator, or else the one that gives the most rows of one width."""
    sample = _first_lines(text)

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


def _decode(content: bytes, reading: Reading) -> str:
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
        cause = f"this is not {encoding} text. If Excel saved it on Windows, give "
        option = _option_with_value("encoding", "cp1252")
        raise TableError(cause, option, ", or the code page of its language.") from error
    except LookupError as error:
        raise TableError(
            _option_with_value("encoding", reading.encoding), " is not a known encoding."
        ) from error
    if "\0" in text:
        raise TableError(
            "this is not text. If it is UTF-16, give ",
            _option_with_value("encoding", "utf-16-le"),
            ".",
        )
    text = "".join(text.split("\n", reading.skip)[reading.skip :]).rstrip("\n")
    if not text.strip():
        after = (" after ", _option_with_value("skip", reading.skip)) if reading.skip else ()
        raise TableError("it has no rows", *after, ".")
    return text + "\n"


def _option_with_value(name: str, value: str | int, *, quoted: bool = False) -> Wording:
    return Wording(
        python=f"{name}={value!r}",
        flags=f"--{name} {value!r}" if quoted else f"--{name} {value}",
        keys=setting(name, value),
    )
