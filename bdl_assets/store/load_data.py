"""Loading a study's definition and points into the database."""

from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from bdl_assets.data.dataset import Dataset
from bdl_assets.data.noise import noise_std
from bdl_assets.evaluation.baselines import baseline_scores
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import insert

_DATASETS_AT_ONCE = 64


def data_inputs(layout: Layout, manifest: Manifest) -> object:
    return manifest.definition_id, len(_stored(layout, manifest))


def load_data(connection: duckdb.DuckDBPyConnection, layout: Layout, manifest: Manifest) -> None:
    name = manifest.name
    for table in ("studies", "datasets", "settings", "baselines"):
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
    # Studies share points.
    connection.execute(
        "DELETE FROM points WHERE dataset_id NOT IN (SELECT dataset_id FROM datasets)"
    )
    loaded = {row[0] for row in connection.sql("SELECT DISTINCT dataset_id FROM points").fetchall()}
    stored = _stored(layout, manifest)
    for start in range(0, len(stored), _DATASETS_AT_ONCE):
        baselines: list[dict[str, Any]] = []
        points: list[pa.Table] = []
        for row in stored[start : start + _DATASETS_AT_ONCE]:
            dataset = read_dataset(layout, row["dataset_id"])
            if dataset["train"].y.dtype.kind == "f":  # classes have no mean to predict
                baselines += _baselines(row, dataset)
            curve = dataset["train"].x.shape[1] == 1 and dataset["train"].has_signal
            if curve and row["dataset_id"] not in loaded:
                points += _points(row["dataset_id"], dataset)
        insert(connection, "baselines", name, pa.Table.from_pylist(baselines))
        if points:
            connection.from_arrow(pa.concat_tables(points)).insert_into("points")


def _stored(layout: Layout, manifest: Manifest) -> list[dict[str, Any]]:
    return [row for row in manifest.datasets if layout.dataset(row["dataset_id"]).exists()]


def _points(dataset_id: str, dataset: Dataset) -> Iterator[pa.Table]:
    for split, points in dataset.items():
        labels = [pa.repeat(label, len(points.y)) for label in (dataset_id, split)]
        columns = [*labels, points.x[:, 0], points.y, points.signal]
        yield pa.table(columns, names=["dataset_id", "split", "x", "y", "signal"])


def _baselines(row: dict[str, Any], dataset: Dataset) -> Iterator[dict[str, Any]]:
    polynomial = None
    if row["poly_order"] is not None and row["noise"] == "gaussian":
        polynomial = row["poly_order"], noise_std(row["snr_db"]) ** 2
    scores = baseline_scores(dataset, centred=row.get("centred", True), polynomial=polynomial)
    for predictor, split, metric, value in scores:
        yield {
            "dataset": row["dataset"],
            "replicate": row["replicate"],
            "predictor": predictor,
            "split": split,
            "metric": metric,
            "value": value,
        }
