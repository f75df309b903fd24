"""Stored scores: a row per fit and ensemble size, holding a list of (split, metric, value)."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bdl_assets.core.arrays import Array
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import list_tables, parquet_bytes, read_rows, read_table, write_shard
from bdl_assets.work import scoring
from bdl_assets.work.scoring import Scores

_SCORE = pa.struct({"split": pa.string(), "metric": pa.string(), "value": pa.float64()})
SCORE_SCHEMA = pa.schema(
    {
        "fit_id": pa.string(),
        "ensemble_size": pa.int32(),
        "version": pa.int32(),
        "scores": pa.list_(_SCORE),
    }
)
SCORE_LABELS = ["scores.list.element.split", "scores.list.element.metric"]  # as Parquet names them


def write_scores(
    layout: Layout,
    method: str,
    architecture: str,
    fit_ids: Sequence[str],
    sizes: Sequence[int],
    scores: Scores,
) -> None:
    """A value that is not finite is stored as NULL."""
    rows = len(fit_ids) * len(sizes)
    values = np.stack(list(scores.values()), axis=-1).ravel()  # [fit, size, score]
    which = np.tile(np.arange(len(scores)), rows)
    splits, metrics = (pa.array(names).take(which) for names in zip(*scores, strict=True))
    entries = pa.StructArray.from_arrays(
        [splits, metrics, pa.array(values, mask=~np.isfinite(values))], type=_SCORE
    )
    columns = [
        [fit_id for fit_id in fit_ids for _ in sizes],
        list(sizes) * len(fit_ids),
        [scoring.VERSION] * rows,
        pa.ListArray.from_arrays(np.arange(rows + 1) * len(scores), entries),
    ]
    content = parquet_bytes(pa.table(columns, schema=SCORE_SCHEMA))
    write_shard(layout.scores(method, architecture), ".parquet", content)


def stored_scores(layout: Layout, method: str, architecture: str) -> set[tuple[str, int]]:
    """The (fit_id, ensemble size) pairs that the current metrics have scored."""
    rows = read_rows(layout.scores(method, architecture), ["fit_id", "ensemble_size", "version"])
    return {(fit_id, size) for fit_id, size, version in rows if version >= scoring.VERSION}


def read_split_scores(
    layout: Layout,
    method: str,
    architecture: str,
    fit_ids: Sequence[str],
    sizes: Sequence[int],
    split: str,
    metrics: Sequence[str],
) -> tuple[Array, Array]:
    """Which are scored, [fit, size], and the values, [fit, size, metric], which may be NaN."""
    scored = np.zeros((len(fit_ids), len(sizes)), bool)
    values, wanted = np.full((*scored.shape, len(metrics)), np.nan), pa.array(fit_ids, pa.string())

    def positions(column: pa.Array, among: Sequence[object]) -> Array:
        if isinstance(column, pa.DictionaryArray):
            return positions(column.dictionary, among)[column.indices.to_numpy()]
        return pc.index_in(column, pa.array(among, column.type)).fill_null(-1).to_numpy()

    for path in list_tables(layout.scores(method, architecture)):
        rows = read_table(path, as_labels=SCORE_LABELS).combine_chunks()
        fit, size = positions(rows["fit_id"], wanted), positions(rows["ensemble_size"], sizes)
        current = (fit >= 0) & (size >= 0) & (rows["version"].to_numpy() >= scoring.VERSION)
        scored[fit[current], size[current]] = True
        lists = rows["scores"].chunk(0)
        row, (splits, name, value) = (
            lists.value_parent_indices().to_numpy(),
            lists.flatten().flatten(),
        )
        metric = positions(name, metrics)
        chosen = np.flatnonzero((metric >= 0) & (positions(splits, [split]) == 0) & current[row])
        found = value.to_numpy(zero_copy_only=False)[chosen]
        values[fit[row[chosen]], size[row[chosen]], metric[chosen]] = found
    return scored, values
