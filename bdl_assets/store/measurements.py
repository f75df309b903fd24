"""Stored measurements: rows of each fit under the id of the probe that took them."""

from collections.abc import Sequence

import pyarrow as pa

from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import list_tables, parquet_bytes, read_rows, read_table, write_shard
from bdl_assets.work.measuring import Measurement

_NAMES = dict.fromkeys(("fit_id", "probe_id", "split", "metric", "attack"), pa.string())
_SCHEMA = pa.schema(_NAMES | dict.fromkeys(("radius", "x", "value"), pa.float64()))

Key = tuple[str, str]  # fit_id, probe_id


def write_measurements(
    layout: Layout,
    method: str,
    architecture: str,
    keys: Sequence[Key],
    results: Sequence[list[Measurement]],
) -> None:
    rows = [
        {"fit_id": fit_id, "probe_id": probe_id} | measurement._asdict()
        for (fit_id, probe_id), measurements in zip(keys, results, strict=True)
        for measurement in measurements
    ]
    content = parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA))
    write_shard(layout.measurements(method, architecture), ".parquet", content)


def stored_measurements(layout: Layout, method: str, architecture: str) -> set[Key]:
    return set(read_rows(layout.measurements(method, architecture), ["fit_id", "probe_id"]))


def read_measurements(layout: Layout, method: str, architecture: str) -> pa.Table:
    """All stored rows. Some may repeat, since two runs at once can both store a row."""
    paths = list_tables(layout.measurements(method, architecture))
    return pa.concat_tables([_SCHEMA.empty_table(), *map(read_table, paths)])
