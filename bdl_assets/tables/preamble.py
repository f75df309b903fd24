"""Telling apart what stands above a table's data: comments, the header and a row of units."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from bdl_assets.core.formatting import count

Row = Sequence[str]

_NUMBER = re.compile(r"[-+−(]?[$€£¥₹]?\s?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%$€£¥₹)]?")
_DATE_OR_TIME = re.compile(r"\d+[-/:.]\w+[-/:.]\d|\d:\d\d|\b(19|20)\d\d\b")
_NO_WORD = re.compile(
    r"(?i)[^\w%°$€£¥₹]*|#?n/?a|n\.a\.?|na[nt]|null|none|nil|missing|unknown|#.*[!?]"
)
_SYMBOL = (
    r"([kMGhdcmµμun]?(m|g|s|l|L|W|Wh|J|Pa|V|A|Hz|N|bar|mol)|[%°$€£¥₹CFKht]|°[CF]|(?i:deg\w*"
    r"|sec|min|hr|mn|yr|mo|dy|(second|minute|hour|day|month|year)s?|in|ft|mi|lbs?|mph|kts?|knots"
    r"|inch(es)?|(mile|met(er|re)|gram|dollar|euro)s?|feet|mmhg|k?cal|[br]pm"
    r"|pp[mb]|psi|hp|db|utc|usd|eur|gbp|percent))(\^?-?[123²³])?"
)
_UNIT = re.compile(rf"\[.+\]|\(.+\)|(1/)?{_SYMBOL}([/ ·*]{_SYMBOL})*")
_QUANTITY = re.compile(r"[<>≤≥~]?\s?[\d.,]+(\s|\+|$)")  # such as `<5` or `12 kg`
_RDB_FORMAT = re.compile(r"\d+[snd]")  # a column's width and type, as the USGS writes them


def is_comment(line: str) -> bool:
    """A spreadsheet puts a comment in quotes if it holds the separator."""
    return line.lstrip().startswith(("#", '"#'))


def table_lines_among(
    comments: list[str],
    body: Sequence[Row],
    split: Callable[[str], Row],
    header: bool,
    note: Callable[[str], None],
) -> list[str]:
    """Finds the lines that belong to the table: `#,name`, `# of rooms,price` or `#ff0000,3`.

    Only a line with as many cells as the rows of `body` can. It is the header unless the body
    starts with names of its own.
    """
    [(width, _)] = Counter(map(len, body)).most_common(1)
    widths = {width, max(map(_filled_width, body))}  # rows may end in spare separators
    body = [row for row in body if len(row) in widths]

    def fits(line: str) -> bool:
        cells = split(line)
        words = sum(any(map(str.isalnum, cell)) or cell == "#" for cell in cells)
        return bool({len(cells), _filled_width(cells)} & widths) and words > min(widths) / 2

    def without_mark(line: str) -> str:
        """In aligned columns, the `#` of a commented-out header is a cell too many."""
        bare = re.sub(r"^\s*#+\s+", "", line)
        return bare if not fits(line) and fits(bare) and _are_names(split(bare), body) else line

    def is_row(line: str) -> bool:
        """Without a header, whatever may be a row is one, since a wrong one ends in an error."""
        if re.match(r'\s*"?#\w', line):
            return len(split(line)) in widths
        return fits(line) and not _are_names(split(line), body)

    if header:
        lines = [without_mark(line) for line in comments]
        fitting = [i for i, line in enumerate(lines) if fits(line)]
        top = _header_among([split(lines[i]) for i in fitting], body, len(comments))
        kept = set(fitting[top:])
    else:
        lines, kept = comments, {i for i, line in enumerate(comments) if is_row(line)}
    if left_out := [line for i, line in enumerate(comments) if i not in kept]:
        # The last line with a row's cells is the one most likely to belong to the table.
        example = ([line for line in left_out if fits(line)] or left_out[:1])[-1]
        note(
            f"Comments at the top are left out: {count(len(left_out), 'line')},"
            f" such as {example[:60]!r}."
        )
    return [lines[i] for i in sorted(kept)]


def _header_among(rows: list[Row], body: list[Row], comments: int) -> int:
    """Returns the header's place among the commented rows, or their number if it is in `body`."""
    if not rows:
        return 0
    has_numbers = bool(_numeric_columns(body[1:] or body))
    has_own_header = _are_names(body[0], body[1:]) if has_numbers else comments > 1
    if has_own_header and not _are_units(body[0]) and rows[-1][0] != "#":
        return len(rows)
    named = [i for i, row in enumerate(rows) if _are_names(row, body) and not _are_units(row)]
    return named[-1] if named else 0


def is_units_row(row: Row, below: list[Row], na: tuple[str, ...]) -> bool:
    """Whether the row under the header has no value, and has units over the numbers.

    Words such as `ND` and `BDL` may as well mark missing values, so one must be a known unit.
    """
    if len(row) > 2 and all(map(_RDB_FORMAT.fullmatch, row)) and len({c[-1] for c in row}) > 1:
        return True
    missing = {token.casefold() for token in na}
    words = {
        i: cell
        for i, cell in enumerate(row)
        if not _NO_WORD.fullmatch(cell) and cell.casefold() not in missing
    }
    for i, word in words.items():
        is_value = _is_number(word) or _DATE_OR_TIME.search(word)
        if is_value or any(other[i] == word for other in below):
            return False
    over_numbers = [words[i] for i in _numeric_columns(below) if i in words]
    if any(map(_QUANTITY.match, over_numbers)) or not any(map(_UNIT.fullmatch, over_numbers)):
        return False
    # One letter beside other words, as in `Oslo,m`, may as well be a flag in a row of data.
    known = [word for word in words.values() if _UNIT.fullmatch(word)]
    return len("".join(known)) > 1 or not known[0].isalpha() or len(words) == 1


def _are_names(row: Row, below: list[Row]) -> bool:
    """Whether most columns of numbers have a word in this row."""
    cells = [row[i] for i in _numeric_columns(below) if i < len(row)]
    words = [cell for cell in cells if not _is_number(cell) and not _NO_WORD.fullmatch(cell)]
    return len(words) > len(cells) / 2


def _are_units(row: Row) -> bool:
    """Whether most cells are known units. Letters alone, as in `t,h,m`, may as well be names."""
    units = [cell for cell in row if _UNIT.fullmatch(cell.lstrip("# "))]
    has_sure_unit = any(
        not re.fullmatch(r"[# ]*([A-Za-z]\d?|year|month|day|hour)", u) for u in units
    )
    return has_sure_unit and len(units) > sum(map(bool, row)) * 2 / 3


def _numeric_columns(rows: list[Row]) -> list[int]:
    balance: Counter[int] = Counter()
    for row in rows:
        for i, cell in enumerate(row):
            if not _NO_WORD.fullmatch(cell):
                balance[i] += 1 if _is_number(cell) else -1
    return [i for i, surplus in balance.items() if surplus > 0]


def _is_number(cell: str) -> bool:
    return len(cell) < 60 and bool(_NUMBER.fullmatch(cell))


def _filled_width(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)
