"""`bdl sql`."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import click

from bdl_assets.cli.options import reading, warehouse_option
from bdl_assets.cli.output import Row, echo_csv, echo_heading, echo_json, echo_table, typeset
from bdl_assets.core.errors import InputError

_TABLE_ROWS = 1000
# Two dashes and a space, or a line of comment with more lines below. No option looks like either.
_OPENS_WITH_COMMENT = re.compile(r"--(\s|.*\n\s*\S)")
_NAME = re.compile(r"\s*--[ \t]*(\S.*?)\s*\n")
_RECEIPTS = (["Success"], ["Count"])  # the columns with which DuckDB answers SET


@dataclass(frozen=True)
class _StatementResult:
    name: str | None  # the comment above its statement
    columns: list[str]
    rows: Iterable[Row]


class _QueryCommand(click.Command):
    """Takes SQL that opens with a comment for the query, where click would see an option."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        arguments = [
            f" {text}" if _OPENS_WITH_COMMENT.match(str(text)) else text for text in arguments
        ]
        return super().parse_args(context, arguments)


@click.command(cls=_QueryCommand)
@click.argument("query")
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json", "markdown", "latex"], case_sensitive=False),
    default="table",
    help=f"A table shows at most {_TABLE_ROWS:,} rows; json is a list of objects; latex needs"
    " the package booktabs.",
)
@warehouse_option
def sql(query: str, style: str, warehouse: str | None) -> None:
    """Query the warehouse with read-only SQL. Try "SHOW TABLES".

    A QUERY of - is read from standard input. The results of several queries have an empty line
    between them, and in JSON are a list of lists.
    """
    if query == "-":
        query = _read_standard_input()
    with reading(warehouse) as connection:
        results = _execute(connection, query, _TABLE_ROWS + 1 if style == "table" else None)
        if style in ("markdown", "latex"):
            tables = [typeset(result.columns, result.rows) for result in results]
            click.echo("\n\n".join(t.latex() if style == "latex" else t.markdown() for t in tables))
            return
        {"table": _echo_tables, "csv": _echo_csv_blocks, "json": _echo_json_lists}[style](results)


def _read_standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The query on standard input is not UTF-8. Save it as UTF-8.") from None


def _execute(connection: Any, query: str, limit: int | None) -> list[_StatementResult]:
    """The result of each statement that gives rows, or else of the last statement.

    Only the last is streamed. The others are held, so that a later mistake leaves nothing printed.
    """
    from bdl_assets.store.statements import reading_statements, restrict

    restrict(connection)
    statements = reading_statements(connection, query)
    if not statements:
        raise InputError('The query is empty. Try "SHOW TABLES".')
    results: list[_StatementResult] = []
    for statement in statements:
        connection.execute(statement)
        columns = [column[0] for column in connection.description]
        is_last = statement is statements[-1]
        gives_rows = statement.type.name == "SELECT" or columns not in _RECEIPTS
        if gives_rows or (is_last and not results):
            rows, comment = islice(_fetch(connection), limit), _NAME.match(statement.query)
            name = comment[1] if comment else None
            results.append(_StatementResult(name, columns, rows if is_last else list(rows)))
    return results


def _fetch(connection: Any) -> Iterator[Row]:
    """Fetches the first rows at once, so that most errors come before anything is printed."""
    batches = iter(lambda: connection.fetchmany(_TABLE_ROWS + 1), [])
    return chain(next(batches, []), chain.from_iterable(batches))


def _echo_tables(results: Sequence[_StatementResult]) -> None:
    for index, result in enumerate(results):
        if index:
            click.echo()
        if len(results) > 1 and result.name:
            echo_heading(result.name)
        rows = list(result.rows)
        echo_table(result.columns, rows[:_TABLE_ROWS])
        if len(rows) > _TABLE_ROWS:
            click.echo("There are more rows; --format csv gives them all.", err=True)


def _echo_csv_blocks(results: Sequence[_StatementResult]) -> None:
    """No row is an empty line: the csv module writes a single empty value as two quotes."""
    for index, result in enumerate(results):
        if index:
            sys.stdout.write("\n")
        echo_csv(result.columns, result.rows)


def _echo_json_lists(results: Sequence[_StatementResult]) -> None:
    several = len(results) > 1
    for index, result in enumerate(results):
        if several:
            sys.stdout.write("," if index else "[")
        echo_json(result.columns, result.rows)
    if several:
        sys.stdout.write("]\n")
