"""Loading a study's fits and scores into the database."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bdl_assets.core.identity import content_id
from bdl_assets.inference.convergence import MAX_R_HAT, MIN_ESS_PER_CHAIN
from bdl_assets.store.errors import stored_errors
from bdl_assets.store.fits import FIT_SCHEMA
from bdl_assets.store.layout import Layout
from bdl_assets.store.load_scores import load_scores
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import sql
from bdl_assets.store.scores import SCORE_LABELS, SCORE_SCHEMA
from bdl_assets.store.shards import list_tables, read_table

_CELLS_AT_ONCE = 6_000  # fits × ensemble sizes; this bounds the memory, whatever the study's size
_CONVERGED = {"max_r_hat": MAX_R_HAT, "min_ess": MIN_ESS_PER_CHAIN}


def results_inputs(layout: Layout, manifest: Manifest) -> object:
    shards = [
        sorted(path.name for path in folder(method, architecture).glob("[!.]*"))
        for folder in (layout.fits, layout.scores)
        for method in manifest.methods
        for architecture in manifest.architectures
    ]
    return manifest.definition_id, shards, _errors(layout, manifest)


def _errors(layout: Layout, manifest: Manifest) -> dict[str, str]:
    return {
        fit_id: message
        for method in {row["method"] for row in manifest.code}
        for architecture in manifest.architectures
        for fit_id, message in stored_errors(layout, method, architecture).items()
    }


def load_results(connection: duckdb.DuckDBPyConnection, layout: Layout, manifest: Manifest) -> None:
    study = {"study": manifest.name}
    sized = study | {"sizes": manifest.study["ensemble_sizes"]}
    for table in ("fits", "diagnostics", "scores", "landscape", "missing", "errors"):
        connection.execute(f"DELETE FROM {table} WHERE study = $study", study)
    cells = read_table(manifest.cells_path(layout))
    contents = []

    def lists_of_scores() -> Iterator[pa.ChunkedArray]:
        for method, architectures, planned in _parts(manifest, cells):
            connection.register("cells", planned)
            connection.register("fit_rows", _fit_rows(layout, method, architectures))
            score_rows = _score_rows(layout, method, architectures, planned)
            connection.register("score_rows", score_rows.drop_columns("scores"))
            connection.execute(sql("stored"), study | _CONVERGED)
            connection.execute(sql("fits"))
            connection.execute(sql("scored"), sized)
            connection.execute(sql("missing"), sized)
            contents.append(connection.sql(sql("contents")).fetchall())
            yield score_rows["scores"]

    load_scores(connection, lists_of_scores())
    if errors := _errors(layout, manifest):
        connection.register("cells", cells)
        rows = pa.table({"fit_id": list(errors), "message": list(errors.values())})
        connection.register("error_rows", rows)
        connection.execute(sql("errors"), study)
    results_id = content_id(manifest.definition_id, contents)
    connection.execute(
        "UPDATE studies SET results_id = $id WHERE study = $study", study | {"id": results_id}
    )


def _parts(manifest: Manifest, cells: pa.Table) -> Iterator[tuple[str, list[str], pa.Table]]:
    for method in manifest.methods:
        of_method = cells.filter(pc.field("method") == method)
        each = (
            of_method.num_rows
            * len(manifest.study["ensemble_sizes"])
            // len(manifest.architectures)
        )
        step = max(1, _CELLS_AT_ONCE // max(each, 1))
        for start in range(0, len(manifest.architectures), step):
            keys = manifest.architectures[start : start + step]
            yield method, keys, of_method.filter(pc.field("architecture").isin(keys))


def _fit_rows(layout: Layout, method: str, architectures: list[str]) -> pa.Table:
    def with_shard(path: Path) -> pa.Table:
        rows = read_table(path)
        weights = path.with_name(rows["weights"][0].as_py())
        rows = rows.append_column("shard", pa.repeat(layout.relative(weights), rows.num_rows))
        return rows if weights.exists() else rows.slice(0, 0)

    empty = FIT_SCHEMA.append(pa.field("shard", pa.string())).empty_table()
    paths = [path for key in architectures for path in list_tables(layout.fits(method, key))]
    return pa.concat_tables([empty, *map(with_shard, paths)]).combine_chunks()


def _score_rows(layout: Layout, method: str, architectures: list[str], cells: pa.Table) -> pa.Table:
    wanted = cells["fit_id"].combine_chunks()
    tables = []
    for key in architectures:
        for path in list_tables(layout.scores(method, key)):
            rows = read_table(path, as_labels=SCORE_LABELS)
            tables.append(rows.filter(pc.is_in(rows["fit_id"], wanted)))
    rows = pa.concat_tables(tables or [SCORE_SCHEMA.empty_table()]).combine_chunks()
    return rows.append_column("number", pa.array(np.arange(rows.num_rows)))
