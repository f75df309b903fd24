"""Stored scores: a row per fit and ensemble size, holding a list of (split, metric, value)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
_TEST_SCORES = pa.schema(
    {
        "fit_id": pa.string(),
        "ensemble_size": pa.int32(),
        "metric": pa.string(),
        "value": pa.float64(),
    }
)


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


def read_scores(
    layout: Layout, method: str, architecture: str
) -> dict[tuple[str, int], dict[tuple[str, str], float]]:
    """(fit_id, ensemble size) -> (split, metric) -> the current metrics' value, or NaN for NULL."""
    folder = layout.scores(method, architecture)
    rows = read_rows(folder, ["fit_id", "ensemble_size", "version", "scores"])
    return {
        (fit_id, size): {
            (score["split"], score["metric"]): np.nan if score["value"] is None else score["value"]
            for score in scores
        }
        for fit_id, size, version, scores in sorted(rows, key=lambda row: row[2])
        if version >= scoring.VERSION
    }


def read_test_scores(
    layout: Layout, method: str, architecture: str, metrics: Sequence[str]
) -> pd.DataFrame:
    """Rows of fit_id, ensemble_size, metric and value. It stays quick for millions of scores."""
    shards = map(read_table, list_tables(layout.scores(method, architecture)))
    parts = [_TEST_SCORES.empty_table()]
    for shard in shards:
        rows = shard.filter(pc.field("version") >= scoring.VERSION).combine_chunks()
        if not rows.num_rows:
            continue
        flat = pa.Table.from_struct_array(pc.list_flatten(rows["scores"]))
        flat = flat.append_column("row", pc.list_parent_indices(rows["scores"]))
        flat = flat.filter((pc.field("split") == "test") & pc.field("metric").isin(metrics))
        keys = rows.select(["fit_id", "ensemble_size"]).take(flat["row"])
        parts.append(
            keys.append_column("metric", flat["metric"]).append_column("value", flat["value"])
        )
    # Two runs at once may both have stored a score.
    return (
        pa.concat_tables(parts).to_pandas().drop_duplicates(["fit_id", "ensemble_size", "metric"])
    )
