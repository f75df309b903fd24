import re
from pathlib import Path

import duckdb
import pytest

from bdl_assets.library import preset_names
from bdl_assets.store.schema import create_tables, table_names
from bdl_assets_tests.sweeps.synthetic import warehouse

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
QUERIES = dict(re.findall(r"^### (.+?)\n.*?```sql\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))


@pytest.fixture(scope="module")
def connection():
    """The study has the name that the queries use, a noisy width and some collapsed fits."""
    connection = warehouse(
        signals=[3, 5],
        status="if(width = 6 AND depth = 9, 'collapsed', 'ok')",
        scale="if(width = 6 AND depth = 3, exp(1.5 * (-1) ** replicate), 1)",
    )
    tables = (
        "SELECT table_name FROM duckdb_columns WHERE column_name = 'study' AND table_name != 'plan'"
    )
    for (table,) in connection.sql(tables).fetchall():
        connection.execute(f"UPDATE {table} SET study = 'quick'")
    return connection


@pytest.mark.parametrize("title", QUERIES)
def test_a_documented_query_returns_rows(title, connection):
    rows = connection.sql(QUERIES[title]).fetchall()
    assert rows
    assert all(any(value is not None for value in column) for column in zip(*rows, strict=True))


def test_the_page_has_ten_queries_and_names_every_table():
    assert len(QUERIES) >= 10
    assert len(QUERIES) == PAGE.count("```sql")
    for table in table_names():
        assert f"| `{table}` |" in PAGE


@pytest.mark.parametrize("page", ["README.md", "docs/findings.md"])
def test_the_sql_behind_the_findings_runs_and_names_presets(page):
    text = (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
    queries = "".join(re.findall(r"```sql\n(.*?)```", text, re.DOTALL))
    create_tables(connection := duckdb.connect())
    for statement in connection.extract_statements(queries):
        assert re.search(r"study = '([\w-]+)'", statement.query)[1] in preset_names()
        connection.execute(statement)
