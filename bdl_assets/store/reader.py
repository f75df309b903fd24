"""Read-only connections to the warehouse."""

import os
from pathlib import Path

import duckdb

from bdl_assets.core.errors import InputError
from bdl_assets.store.layout import Layout


def connect(warehouse: str | os.PathLike[str] | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection to the warehouse as it was last published.

    The folder is `warehouse`, else BDL_WAREHOUSE, else ./warehouse. An open connection does not
    hold up a run; connect again to see what the run added.
    """
    layout = Layout.at(warehouse)
    if not layout.database.exists():
        if layout.studies.exists():
            raise InputError(f"{layout.database} is not built. `bdl rebuild` makes it from shards.")
        raise InputError(f"There are no results in {layout.root} yet. Start with `bdl run`.")
    try:
        return attach(layout.database)
    except duckdb.IOException:
        if not layout.snapshot.exists():
            raise
        return attach(layout.snapshot)  # another client holds the file for writing


def attach(path: Path) -> duckdb.DuckDBPyConnection:
    # Opened by name, DuckDB would hand back this process's cached copy of a file since replaced.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    literal = duckdb.ConstantExpression(str(path))
    # With nothing else attached, cursors find the tables too.
    connection.execute(f"ATTACH {literal} AS bdl (READ_ONLY); USE bdl; DETACH memory")
    connection.execute("SET enable_progress_bar = false")
    return connection


def attach_snapshot(layout: Layout) -> duckdb.DuckDBPyConnection:
    """For the pipeline, whose queries must fit in little memory whatever the study's size."""
    connection = attach(layout.snapshot)
    connection.execute("SET memory_limit = '800MB'")
    connection.execute(
        "SET temp_directory = ?", [str(layout.snapshot.with_name(f"spill-{os.getpid()}"))]
    )
    return connection
