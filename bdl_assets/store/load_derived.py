"""Loading the rows that were computed from a study's current results."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import duckdb
import pyarrow as pa

from bdl_assets.core.identity import ANY_ID
from bdl_assets.evaluation.metrics import METRICS, REFERENCE_METRICS
from bdl_assets.store.derived import derived_files, derived_folder, read_derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.load_scores import load_scores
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
            with suppress(OSError):  # the folder stays if it holds more
                for path in derived_files(other):
                    path.unlink()
                other.rmdir()
    connection.execute("BEGIN")  # each transaction waits for the disk
    study = duckdb.ConstantExpression(name)
    connection.execute(";".join(f"DELETE FROM {t} WHERE study = {study}" for t in derived_tables()))
    for table in derived_tables():
        for _, alike in groupby(_stored(folder / current, table), lambda rows: rows.schema):
            insert(connection, table, name, pa.concat_tables(alike))
    connection.execute("COMMIT")
    ours = [metric for metric in METRICS if metric not in REFERENCE_METRICS]
    for table in ("landscape", "scores"):
        [(deleted,)] = connection.execute(
            f"DELETE FROM {table} WHERE study = ? AND NOT list_contains(?, metric)", [name, ours]
        ).fetchall()
        if not deleted:
            break  # then `scores`, which may be long, has none either
    for rows in _stored(folder / current, "scores"):
        connection.register("compared_rows", rows)
        connection.execute(sql("compared"), {"study": name})
        lists = connection.sql("SELECT scores FROM scored ORDER BY number").to_arrow_table()
        load_scores(connection, [lists["scores"]])


def _stored(folder: Path, table: str) -> Iterator[pa.Table]:
    for path in sorted(folder.glob(f"{table}.*.parquet")):
        if (rows := read_derived(path)).num_rows:
            yield rows
