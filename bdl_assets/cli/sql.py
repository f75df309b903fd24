"""`bdl sql`."""

from itertools import chain

import click

from bdl_assets.cli.options import reading, warehouse_option
from bdl_assets.cli.output import echo_csv, echo_json, echo_table
from bdl_assets.core.errors import InputError

_TABLE_ROWS = 1000


@click.command()
@click.argument("query")
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help=f"A table shows at most {_TABLE_ROWS:,} rows; json is a list of objects.",
)
@warehouse_option
def sql(query: str, style: str, warehouse: str | None) -> None:
    """Query the warehouse with read-only SQL. Try "SHOW TABLES"."""
    with reading(warehouse) as connection:
        connection.execute("SET enable_external_access = false")  # COPY could overwrite files
        if not connection.extract_statements(query):
            raise InputError('The query is empty. Try "SHOW TABLES".')
        connection.execute(query)
        columns = [column[0] for column in connection.description]
        if style == "table":
            rows = connection.fetchmany(_TABLE_ROWS + 1)
            echo_table(columns, rows[:_TABLE_ROWS])
            if len(rows) > _TABLE_ROWS:
                click.echo("There are more rows; --format csv gives them all.", err=True)
        else:
            batches = iter(lambda: connection.fetchmany(10_000), [])
            echo = echo_csv if style == "csv" else echo_json
            echo(columns, chain(next(batches, []), chain.from_iterable(batches)))
