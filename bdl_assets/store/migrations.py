"""Turning what releases 0.1.0 and 0.2.0 stored into today's form, as it is loaded.

No stored file is rewritten. What was never measured, such as the traces of chains and their
convergence out of distribution, stays absent or NULL.
"""

from collections import defaultdict
from typing import Any

import duckdb

from bdl_assets.core.identity import content_id
from bdl_assets.store.schema import declared_columns

# SQL for the value of a column that 0.1.0 left empty. A study without a kind is a sweep.
_FILLED = {
    "studies": {
        "kind": "if(study IN (SELECT study FROM datasets WHERE signal = 'table'),"
        " 'table', 'synthetic')",
        "looks": "[replicates]",
    },
    "candidates": {"share": "chosen::DOUBLE"},
    "predictions": {"weight": "1"},
    "series": {"x_scale": "'linear'", "y_scale": "'linear'"},
}
# 0.1.0 also compared a model with its baselines on the rows that chose it, which flatters it.
_WITHDRAWN = {"findings": "finding = 'baselines' AND unit IS NULL"}

MIGRATIONS_ID = content_id(_FILLED, _WITHDRAWN)


def upgrade_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    of_table = any(row["signal"] == "table" for row in stored["datasets"])
    study = stored["study"]
    defaults = {"kind": "table" if of_table else "synthetic", "looks": [study["replicates"]]}
    # These releases had none of the changed defaults of `study.defaults`.
    return {"defaults": {}} | stored | {"study": defaults | study}


def upgrade_rows(connection: duckdb.DuckDBPyConnection) -> None:
    """Upgrades a database that is being built from the shards."""
    for table, values in _FILLED.items():
        for column, value in values.items():
            connection.execute(f"UPDATE {table} SET {column} = {value} WHERE {column} IS NULL")
    for table, condition in _WITHDRAWN.items():
        connection.execute(f"DELETE FROM {table} WHERE {condition}")


def upgrade_tables(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Shows today's tables on a read-only connection, whichever release published its database.

    Temporary views stand in front of the tables that may differ. Call it before our own SQL,
    unless `publish` has just run.
    """
    stored = defaultdict(set)
    listing = "SELECT table_name, column_name FROM duckdb_columns WHERE database_name = 'bdl'"
    for table, column in connection.sql(listing).fetchall():
        stored[table].add(column)
    for table, types in declared_columns().items():
        absent = [f'NULL::{types[name]} AS "{name}"' for name in types if name not in stored[table]]
        if not (absent or table in _FILLED or table in _WITHDRAWN):
            continue
        if stored[table]:
            rows = f"SELECT {', '.join(['*', *absent])} FROM bdl.main.{table}"
        else:
            rows = f"SELECT {', '.join(absent)} LIMIT 0"
        for column, value in _FILLED.get(table, {}).items():
            rows = f"SELECT * REPLACE (coalesce({column}, {value}) AS {column}) FROM ({rows})"
        kept = f"NOT ({_WITHDRAWN.get(table, 'false')})"
        connection.execute(f"CREATE TEMP VIEW {table} AS FROM ({rows}) WHERE {kept}")
    return connection
