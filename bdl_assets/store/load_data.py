"""Loading a study's definition and points into the database."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset
from bdl_assets.data.noise import noise_std
from bdl_assets.evaluation.baselines import baseline_scores
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import insert
from bdl_assets.store.shards import labels
from bdl_assets.work.scaling import stack

_VALUES_AT_ONCE = 400_000

Rows = list[dict[str, Any]]


def data_inputs(layout: Layout, manifest: Manifest) -> object:
    return manifest.definition_id, len(_stored(layout, manifest))


def load_data(connection: duckdb.DuckDBPyConnection, layout: Layout, manifest: Manifest) -> None:
    name = manifest.name
    for table in ("studies", "datasets", "settings", "tuned_settings", "baselines"):
        connection.execute(f"DELETE FROM {table} WHERE study = ?", [name])
    insert(
        connection, "studies", name, pa.Table.from_pylist([manifest.study]).drop_columns("study")
    )
    # Arrow takes the columns from the first row, and digits lack those of a signal.
    empty = dict.fromkeys(key for row in manifest.datasets for key in row)
    insert(
        connection, "datasets", name, pa.Table.from_pylist([empty | r for r in manifest.datasets])
    )
    insert(connection, "settings", name, pa.Table.from_pylist(manifest.settings))
    tuned = [row | {"value": str(row["value"])} for row in manifest.tuned_settings]
    insert(connection, "tuned_settings", name, pa.Table.from_pylist(tuned))
    # Studies share points.
    connection.execute(
        "DELETE FROM points WHERE dataset_id NOT IN (SELECT dataset_id FROM datasets)"
    )
    loaded = {row[0] for row in connection.sql("SELECT DISTINCT dataset_id FROM points").fetchall()}
    for rows, datasets in _in_stacks(layout, _stored(layout, manifest)):
        train = datasets["train"]
        if train.y.dtype.kind == "f":  # classes have no mean to predict
            insert(connection, "baselines", name, _baselines(rows, datasets))
        new = np.flatnonzero([row["dataset_id"] not in loaded for row in rows])
        if train.x.shape[2] == 1 and train.has_signal and len(new):
            connection.from_arrow(_points(rows, datasets, new)).insert_into("points")


def _in_stacks(layout: Layout, rows: Rows) -> Iterator[tuple[Rows, Dataset]]:
    """Replicates of one dataset, with the replicate as a new first axis. A table's vary in size."""

    def shapes(pair: tuple[dict[str, Any], Dataset]) -> object:
        return pair[0]["dataset"], [points.x.shape for points in pair[1].values()]

    read = ((row, read_dataset(layout, row["dataset_id"])) for row in rows)
    for alike in (group for _, group in groupby(read, shapes)):
        for first in alike:
            values = sum(points.x.size for points in first[1].values())
            some, datasets = zip(first, *islice(alike, _VALUES_AT_ONCE // values), strict=True)
            yield list(some), {split: stack(datasets, split) for split in first[1]}


def _stored(layout: Layout, manifest: Manifest) -> list[dict[str, Any]]:
    return [row for row in manifest.datasets if layout.dataset(row["dataset_id"]).exists()]


def _points(rows: Rows, datasets: Dataset, chosen: Array) -> pa.Table:
    splits, sizes = list(datasets), [points.y.shape[1] for points in datasets.values()]
    columns = {
        "dataset_id": labels([row["dataset_id"] for row in rows], chosen.repeat(sum(sizes))),
        "split": labels(splits, np.tile(np.arange(len(splits)).repeat(sizes), len(chosen))),
    }
    for name in ("x", "y", "signal"):
        parts = [getattr(points, name)[chosen] for points in datasets.values()]
        columns[name] = np.concatenate(parts, axis=1).ravel()
    return pa.table(columns)


def _baselines(rows: Rows, datasets: Dataset) -> pa.Table:
    row, polynomial = rows[0], None
    if row["poly_order"] is not None and row["noise"] == "gaussian":
        polynomial = row["poly_order"], noise_std(row["snr_db"]) ** 2
    scores = baseline_scores(datasets, centred=row.get("centred", True), polynomial=polynomial)
    values = np.stack(list(scores.values()), axis=1)
    replicate, score = np.nonzero(~np.isnan(values) | datasets["train"].has_signal)
    names = zip(("predictor", "split", "metric"), zip(*scores, strict=True), strict=True)
    return pa.table(
        {
            "dataset": labels([row["dataset"]], np.zeros_like(score)),
            "replicate": np.array([each["replicate"] for each in rows])[replicate],
            **{column: labels(texts, score) for column, texts in names},
            "value": values[replicate, score],
        }
    )
