"""Loading the rows that were computed from a study's current results."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from bdl_assets.core.identity import ANY_ID
from bdl_assets.evaluation.metrics import METRICS, REFERENCE_METRICS
from bdl_assets.store.derived import derived_folder, read_derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import derived_tables, insert, sql


def derived_inputs(layout: Layout, manifest: Manifest) -> object:
    paths = sorted(derived_folder(layout, manifest.name).glob("*/*.parquet"))
    return [(layout.relative(path), path.stat().st_mtime_ns) for path in paths]


def load_derived(connection: duckdb.DuckDBPyConnection, layout: Layout, manifest: Manifest) -> None:
    name, folder = manifest.name, derived_folder(layout, manifest.name)
    [(current,)] = connection.execute(
        "SELECT results_id FROM studies WHERE study = ?", [name]
    ).fetchall()
    # A figure's files are overwritten in place, so rows of other results must not come back.
    for other in folder.glob(ANY_ID):
        if other.name != current:
            shutil.rmtree(other, ignore_errors=True)
    for table in derived_tables():
        connection.execute(f"DELETE FROM {table} WHERE study = ?", [name])
        for rows in _stored(folder / current, table):
            insert(connection, table, name, rows)
    for table in ("scores", "landscape"):
        connection.execute(
            f"DELETE FROM {table} WHERE study = ? AND NOT list_contains(?, metric)",
            [name, [metric for metric in METRICS if metric not in REFERENCE_METRICS]],
        )
    for rows in _stored(folder / current, "scores"):
        connection.register("compared_rows", rows)
        connection.execute(sql("compared"), {"study": name})
        connection.execute(sql("scores"))


def _stored(folder: Path, table: str) -> Iterator[pa.Table]:
    for path in sorted(folder.glob(f"{table}.*.parquet")):
        if (rows := read_derived(path)).num_rows:
            yield rows
