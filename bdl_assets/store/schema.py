"""Creating the warehouse's tables, with their comments, and running its SQL files."""

import re
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa

from bdl_assets.core.identity import content_id
from bdl_assets.store.files import FORMAT

_FOLDER = Path(__file__).with_name("sql")
_TABLE = re.compile(r"^-- ([^\n]+)\nCREATE TABLE (\w+) \((.*?)\n\);", re.MULTILINE | re.DOTALL)
_COLUMN = re.compile(r"^ +(\w+) .*? -- (.+)$", re.MULTILINE)


@cache
def sql(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def schema_id() -> str:
    """Changes with any of the SQL, and then the database is built afresh from the shards."""
    return content_id(FORMAT, [sql(path.stem) for path in sorted(_FOLDER.glob("*.sql"))])


def table_names() -> set[str]:
    return {table for _, table, _ in _TABLE.findall(sql("schema"))}


def create_tables(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(sql("schema"))
    literal = duckdb.ConstantExpression
    for about, table, body in _TABLE.findall(sql("schema")):
        connection.execute(f"COMMENT ON TABLE {table} IS {literal(about)}")
        for column, comment in _COLUMN.findall(body):
            connection.execute(f"COMMENT ON COLUMN {table}.{column} IS {literal(comment)}")
    connection.execute("INSERT INTO warehouse VALUES (?)", [FORMAT])


def insert(connection: duckdb.DuckDBPyConnection, table: str, study: str, rows: pa.Table) -> None:
    """Columns go by name, and those left out are NULL."""
    if rows.num_rows:
        connection.register("new_rows", rows)
        connection.execute(
            f"INSERT INTO {table} BY NAME SELECT ? AS study, * FROM new_rows", [study]
        )
