"""What the store holds of each partition of a study's datasets, networks and ensembles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.identity import content_id
from bdl_assets.data.spec import Replicate
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_test_scores
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work import scoring

_MAIN_METRICS = ("l1", "signal_l1", "error_rate", "nll", "crps", "coverage_90")
# Every partition's metadata goes into Dagster's event log, which must stay small.
_MAX_TABLE_ROWS, _MAX_PLOTTED_DATASETS = 100, 12


@dataclass(frozen=True)
class Partition:
    """A partition of an asset that a run has finished with."""

    key: tuple[str, ...]  # a value for each dimension
    content_id: str  # of what is stored
    metadata: dict[str, Any]
    complete: bool = True  # it is not, if only some of the study's datasets were asked for


def size_key(size: int) -> str:
    return f"m{size:03d}"


def datasets_id(replicates: Iterable[Replicate]) -> str:
    return content_id([replicate.dataset_id for replicate in replicates])


def networks_id(cells: Iterable[Cell]) -> str:
    return content_id([cell.fit_id for cell in cells])


def ensemble_id(networks: str, size: int) -> str:
    return content_id(networks, size, scoring.VERSION)


def networks_partition(
    study: Study, method: str, architecture: Architecture, layout: Layout, trained_now: int
) -> Partition:
    planned, stored = (
        study.cells(method, architecture),
        stored_fits(layout, method, architecture.key),
    )
    cells = [cell for cell in planned if cell.fit_id in stored]
    statuses = Counter(stored[cell.fit_id].status for cell in cells)
    metadata = {
        "fits": len(cells),
        "trained_now": trained_now,
        "collapsed": statuses["collapsed"],
        "diverged": statuses["diverged"],
        "parameters": study.network(planned[0]).parameters,
        "training_seconds": round(sum(stored[cell.fit_id].seconds for cell in cells), 3),
    }
    return _partition((architecture.key,), networks_id(cells), metadata, len(cells), len(planned))


def ensemble_partitions(
    study: Study, method: str, architecture: Architecture, sizes: Sequence[int], layout: Layout
) -> Iterator[Partition]:
    planned = study.cells(method, architecture)
    labels = pd.DataFrame(
        [(cell.fit_id, cell.replicate.spec.label, cell.variant.name) for cell in planned],
        columns=["fit_id", "dataset", "variant"],
    )
    scores = labels.merge(read_test_scores(layout, method, architecture.key, _MAIN_METRICS))
    for size in sizes:
        at_size = scores[scores["ensemble_size"] == size]
        scored = set(at_size["fit_id"])
        cells = [cell for cell in planned if cell.fit_id in scored]
        model = f"G({architecture.width}, {architecture.depth}, {size})"
        metadata = {"model": model, "fits": len(cells)} | _main_scores(at_size)
        key, version = (architecture.key, size_key(size)), ensemble_id(networks_id(cells), size)
        yield _partition(key, version, metadata, len(cells), len(planned))


def _partition(
    key: tuple[str, ...], version: str, metadata: dict[str, Any], stored: int, planned: int
) -> Partition:
    if stored < planned:
        metadata = metadata | {"incomplete": f"{stored:,} of its {planned:,} fits are stored."}
    return Partition(key, version, metadata, complete=stored == planned)


def _main_scores(scores: pd.DataFrame) -> dict[str, Any]:
    """Mean test scores over replicates: as a table, and as numbers that Dagster can plot."""
    table = scores.pivot_table("value", ["dataset", "variant"], "metric")
    if table.empty:  # every fit diverged
        return {}
    table = table[[metric for metric in _MAIN_METRICS if metric in table]]
    plotted = {f"test_{metric}": mean for metric, mean in table.mean().items()}
    by_dataset = table.iloc[:, 0].dropna().groupby("dataset").mean()
    if 1 < len(by_dataset) <= _MAX_PLOTTED_DATASETS:
        plotted |= {f"test_{table.columns[0]} on {name}": mean for name, mean in by_dataset.items()}
    shown = table.head(_MAX_TABLE_ROWS).map(_rounded).reset_index()
    title = "test scores by dataset"
    if len(shown) < len(table):
        title += f" (the first {len(shown)} of {len(table):,})"
    return {title: shown} | {name: _rounded(value) for name, value in plotted.items()}


def _rounded(value: float) -> float:
    return float(f"{value:.4g}") if np.isfinite(value) else value
