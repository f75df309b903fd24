"""Limiting a connection to SQL that only reads."""

import re
from collections.abc import Sequence

import duckdb

from bdl_assets.core.errors import InputError

_Type = duckdb.StatementType
# MULTI is a PIVOT, which first reads its columns' names. SET lasts only as long as the connection.
_READING = (_Type.SELECT, _Type.MULTI, _Type.SET)
_SETTINGS = ["threads", "memory_limit", "TimeZone", "default_order", "default_null_order"]
_READING_PRAGMAS = re.compile(
    r"(pragma_)?(table_info|show\w*|version|platform|database_(list|size)|storage_info|functions)"
)
# These change DuckDB's own state, though a SELECT can call them.
_ACTING_FUNCTIONS = re.compile(r"(en|dis)able_(logging|profiling)|(force_)?checkpoint")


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
        if statement.type == _Type.EXPLAIN:  # with ANALYZE it runs what it explains
            reading_statements(connection, _explained(statement.query, words, starts))
            continue
        reads = statement.type in _READING or (
            statement.type in (_Type.PRAGMA, _Type.CALL) and _READING_PRAGMAS.fullmatch(words[1])
        )
        acting = [word for word in words if _ACTING_FUNCTIONS.fullmatch(word)]
        if not reads or acting:
            raise InputError(
                f"{acting[0] if reads else statement.type.name} is not allowed, since this"
                " connection is read-only. For tables of your own, use a DuckDB client."
            )
    return statements


def _words(sql: str) -> tuple[list[str], list[int]]:
    """Each token's first word, in lower case, and its place in the UTF-8 text. Strings give ''."""
    tokens, text = duckdb.tokenize(sql), sql.encode()
    words = [
        re.match(rb'"?(\w*)', text[start : start + 80]) if kind.name != "string_const" else None
        for start, kind in tokens
    ]
    return [word[1].decode().lower() if word else "" for word in words], [s for s, _ in tokens]


def _explained(sql: str, words: list[str], starts: list[int]) -> str:
    """What follows EXPLAIN, ANALYZE and any options in brackets."""
    text, first = sql.encode(), 1
    while words[first] in ("analyze", "analyse", "verbose"):
        first += 1
    if text[starts[first] :].startswith(b"(") and words[first + 1] in ("format", "analyze"):
        first = 1 + next(i for i in range(first, len(starts)) if text[starts[i]] == ord(")"))
    return text[starts[first] :].decode()
