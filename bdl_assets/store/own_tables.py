"""Publishing replaces the database, which must not lose what a user has added to it."""

import logging
import uuid
from datetime import date

import duckdb

from bdl_assets.store.layout import Layout
from bdl_assets.store.reader import attach
from bdl_assets.store.schema import table_names


def keep_own_tables(layout: Layout) -> None:
    """Rename the database aside if it holds a table or view that is not ours."""
    if not layout.database.exists():
        return
    try:
        with attach(layout.database) as connection:
            found = connection.sql("SELECT table_name FROM information_schema.tables").fetchall()
        if {name for (name,) in found} <= table_names():
            return
    except duckdb.Error:
        pass  # a client is writing to it, so what it holds is unknown
    aside = layout.database.with_name(f"yours-{date.today()}-{uuid.uuid4().hex[:4]}.duckdb")
    for suffix in (".duckdb.wal", ".duckdb"):
        if layout.database.with_suffix(suffix).exists():
            layout.database.with_suffix(suffix).rename(aside.with_suffix(suffix))
    logging.getLogger(__name__).warning(
        f"{layout.database} was changed by another program, and is kept as {aside.name}."
    )
