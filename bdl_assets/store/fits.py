"""Stored fits: a safetensors shard of a batch's arrays, then a Parquet shard that lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy

from bdl_assets.core.arrays import Array
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import parquet_bytes, read_rows, read_shard, tensor_bytes, write_shard
from bdl_assets.work.fitting import Fitted

FIT_SCHEMA = pa.schema(
    {
        "fit_id": pa.string(),
        "status": pa.string(),
        "engine": pa.string(),
        "seconds": pa.float64(),
        "key": pa.uint64(),
        "weights": pa.string(),  # the safetensors shard in the same folder
        "position": pa.int32(),  # along the first axis of its arrays
        "diagnostics": pa.map_(pa.string(), pa.float64()),
    }
)


@dataclass(frozen=True)
class StoredFit:
    status: str
    seconds: float
    shard: Path
    position: int


def write_fits(
    layout: Layout, method: str, architecture: str, fit_ids: Sequence[str], fitted: Fitted
) -> None:
    folder, fit = layout.fits(method, architecture), fitted.fit
    weights = write_shard(folder, ".safetensors", tensor_bytes(fit.arrays))
    rows = [
        {
            "fit_id": fit_id,
            "status": fitted.statuses[position],
            "engine": fitted.engine,
            "seconds": fitted.seconds / len(fit_ids),
            "key": int(fit.keys[position]),
            "weights": weights.name,
            "position": position,
            "diagnostics": {name: float(v[position]) for name, v in fit.diagnostics.items()},
        }
        for position, fit_id in enumerate(fit_ids)
    ]
    write_shard(folder, ".parquet", parquet_bytes(pa.Table.from_pylist(rows, FIT_SCHEMA)))


def stored_fits(layout: Layout, method: str, architecture: str) -> dict[str, StoredFit]:
    """The fits of all studies, by fit_id. One whose weights are gone does not count."""
    folder = layout.fits(method, architecture)
    shards = {path.name: path for path in folder.glob("*.safetensors")}
    rows = read_rows(folder, ["weights", "fit_id", "status", "seconds", "position"])
    # Two runs at once may both store a fit. The first name wins, here and in the warehouse.
    return {
        fit_id: StoredFit(status, seconds, shards[weights], position)
        for weights, fit_id, status, seconds, position in sorted(rows, reverse=True)
        if weights in shards
    }


def read_arrays(fits: Sequence[StoredFit]) -> dict[str, Array]:
    """The method's arrays, stacked in the order given. Only those that every fit has."""
    shards = {
        path: safetensors.numpy.load(read_shard(path)) for path in {fit.shard for fit in fits}
    }
    return {
        name: np.stack([shards[fit.shard][name][fit.position] for fit in fits])
        for name in shards[fits[0].shard]
        if all(name in arrays for arrays in shards.values())
    }
