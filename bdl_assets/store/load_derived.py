"""Loading the rows that were computed from a study's present results."""

import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.store.derived import derived_folder
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import insert
from bdl_assets.store.shards import damaged

_TABLES = (
    "curves",
    "figures",
    "figure_fits",
    "verdicts",
    "architectures",
    "recommendations",
    "ensemble_laws",
    "findings",
)


def derived_inputs(layout: Layout, manifest: Manifest) -> object:
    paths = sorted(derived_folder(layout, manifest.name).glob("*/*.parquet"))
    return [(layout.relative(path), path.stat().st_mtime_ns) for path in paths]


def load_derived(connection: duckdb.DuckDBPyConnection, layout: Layout, manifest: Manifest) -> None:
    name, folder = manifest.name, derived_folder(layout, manifest.name)
    [(current,)] = connection.execute(
        "SELECT results_id FROM studies WHERE study = ?", [name]
    ).fetchall()
    # A figure's files are overwritten in place, so rows of other results must not come back.
    for other in folder.glob("*"):
        if other.name != current:
            shutil.rmtree(other, ignore_errors=True)
    for table in _TABLES:
        connection.execute(f"DELETE FROM {table} WHERE study = ?", [name])
        for path in sorted((folder / current).glob(f"{table}.*.parquet")):
            try:
                insert(connection, table, name, pq.ParquetFile(path).read())
            except pa.ArrowInvalid as error:
                raise damaged(path) from error
