"""Creating the warehouse's tables, with their comments, and running its SQL files."""

import re
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa

from bdl_assets.core.identity import content_id
from bdl_assets.store.layout import FORMAT

_FOLDER = Path(__file__).with_name("sql")
_PACKAGE = Path(__file__).parents[1]
_TABLE = re.compile(r"^-- ([^\n]+)\nCREATE TABLE (\w+) \((.*?)\n\);", re.MULTILINE | re.DOTALL)
_COLUMN = re.compile(r"^ +(\w+) (.*?),? +-- (.+)$", re.MULTILINE)


@cache
def sql(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


@cache
def _declarations() -> str:
    """The shared tables, then each product's. Those are found as files, so nothing is imported."""
    products = sorted(_PACKAGE.glob("*/tables.sql"))
    return "\n".join([sql("schema"), *(path.read_text(encoding="utf-8") for path in products)])


def schema_id() -> str:
    """A hash of all the SQL. When it changes, the database is built afresh from the shards."""
    statements = [sql(path.stem) for path in sorted(_FOLDER.glob("*.sql"))]
    return content_id(FORMAT, _declarations(), statements)


def tables_in(path: Path) -> tuple[str, ...]:
    return _names(path.read_text(encoding="utf-8"))


def table_names() -> set[str]:
    return set(_names(_declarations()))


@cache
def declared_columns() -> dict[str, dict[str, str]]:
    """The SQL type of each column, by table."""
    return {
        table: {column: sql_type for column, sql_type, _ in _COLUMN.findall(body)}
        for _, table, body in _TABLE.findall(_declarations())
    }


@cache
def derived_tables() -> list[str]:
    """The tables that stages fill from a study's results."""
    return [
        "figures",
        "figure_fits",
        "findings",
        "traces",
        *sorted(table_names() - set(_names(sql("schema")))),
    ]


def tables_of_extra_fits() -> list[str]:
    """The derived tables that list fits beyond the grid, which they declare by a column `shard`."""
    return [table for table in derived_tables() if "shard" in declared_columns()[table]]


def _names(declarations: str) -> tuple[str, ...]:
    return tuple(table for _, table, _ in _TABLE.findall(declarations))


def create_tables(connection: duckdb.DuckDBPyConnection) -> None:
    literal, statements = duckdb.ConstantExpression, ["BEGIN;", _declarations()]
    for about, table, body in _TABLE.findall(_declarations()):
        statements.append(f"COMMENT ON TABLE {table} IS {literal(about)};")
        for column, _, comment in _COLUMN.findall(body):
            statements.append(f"COMMENT ON COLUMN {table}.{column} IS {literal(comment)};")
    statements.append(f"INSERT INTO warehouse VALUES ({FORMAT}); COMMIT;")
    connection.execute("\n".join(statements))


def insert(connection: duckdb.DuckDBPyConnection, table: str, study: str, rows: pa.Table) -> None:
    """Inserts a study's rows. Columns are matched by name, and those left out are NULL."""
    if rows.num_rows:
        connection.register("new_rows", rows)
        connection.execute(
            f"INSERT INTO {table} BY NAME SELECT ? AS study, * FROM new_rows", [study]
        )
