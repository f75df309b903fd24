"""Limiting a connection to SQL that only reads."""

import re
from collections.abc import Sequence
from itertools import pairwise

import duckdb

from bdl_assets.core.errors import InputError

_Type = duckdb.StatementType
_READING = (_Type.SELECT, _Type.SET)  # SET lasts only as long as the connection
# Any statement that holds a PIVOT has the type MULTI, so its first word must show that it reads.
_QUERY_WORD = re.compile(r"select|from|with|values|(un)?pivot\w*|desc(ribe)?|summarize|show|\(")
_SETTINGS = ["threads", "memory_limit", "TimeZone", "default_order", "default_null_order"]
_READING_PRAGMAS = re.compile(
    r"(pragma_)?(table_info|show\w*|version|platform|database_(list|size)|storage_info|functions)"
)
# These change DuckDB's own state, though a SELECT can call them.
_ACTING_FUNCTIONS = re.compile(r"(en|dis)able_(logging|profiling)|(force_)?checkpoint")
_EXPLAIN_OPTIONS = ("analyze", "analyse", "verbose", "format")
_WORD = re.compile(rb'"?(\w+|[()])')


def restrict(connection: duckdb.DuckDBPyConnection) -> None:
    """Shuts off all files, and locks every setting that could undo that."""
    connection.execute("SET enable_external_access = false")
    connection.execute("SET allowed_configs = ?", [_SETTINGS])
    connection.execute("SET lock_configuration = true")


def reading_statements(
    connection: duckdb.DuckDBPyConnection, query: str
) -> Sequence[duckdb.Statement]:
    """The statements of a query. If any would do more than read, none is returned to be run."""
    statements = connection.extract_statements(query)
    for statement in statements:
        words, starts = _words(statement.query)
        if statement.type in (_Type.EXPLAIN, _Type.MULTI) and words[0] == "explain":
            # With ANALYZE it runs what it explains.
            explained = statement.query.encode()[starts[_after_explain(words)] :]
            reading_statements(connection, explained.decode())
        elif refused := _refused(statement.type, words):
            raise InputError(
                f"{refused} is not allowed, since this connection is read-only."
                " For tables of your own, use a DuckDB client."
            )
    return statements


def _refused(kind: duckdb.StatementType, words: list[str]) -> str | None:
    """Names what a statement does besides reading."""
    if kind in (_Type.PRAGMA, _Type.CALL):  # CHECKPOINT is a CALL of one word
        reads = len(words) > 1 and bool(_READING_PRAGMAS.fullmatch(words[1]))
    else:
        reads = kind in _READING or (kind == _Type.MULTI and bool(_QUERY_WORD.fullmatch(words[0])))
    if not reads:
        return words[0].upper()
    called = (word for word, following in pairwise(words) if following == "(")
    return next(filter(_ACTING_FUNCTIONS.fullmatch, called), None)


def _words(sql: str) -> tuple[list[str], list[int]]:
    """Each token's first word or bracket, in lower case, and its place in the UTF-8 text."""
    text = sql.encode()
    starts = [start for start, kind in duckdb.tokenize(sql) if kind.name != "comment"]
    words = [_WORD.match(text, start) for start in starts]
    return [word[1].decode().lower() if word else "" for word in words], starts


def _after_explain(words: list[str]) -> int:
    """The place of the first word after EXPLAIN, ANALYZE and any options in brackets."""
    first = 1
    while words[first] in _EXPLAIN_OPTIONS:
        first += 1
    if words[first] == "(" and words[first + 1] in _EXPLAIN_OPTIONS:
        first = words.index(")", first) + 1
    return first
