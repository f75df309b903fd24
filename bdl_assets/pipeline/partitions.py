"""What the store holds of each partition of a study's datasets, networks and ensembles."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import content_id
from bdl_assets.data.spec import Replicate
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_split_scores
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


@dataclass(frozen=True)
class ScoreTable:
    labels: list[str]  # the columns of text, which those of the metrics follow
    metrics: list[str]
    rows: list[list[Any]]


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
    if not architecture.width:
        del metadata["parameters"]
    return _partition((architecture.key,), networks_id(cells), metadata, len(cells), len(planned))


def ensemble_partitions(
    study: Study, method: str, architecture: Architecture, sizes: Sequence[int], layout: Layout
) -> Iterator[Partition]:
    planned = study.cells(method, architecture)
    fit_ids, place = [cell.fit_id for cell in planned], (method, architecture.key)
    scored, scores = read_split_scores(layout, *place, fit_ids, sizes, "test", _MAIN_METRICS)
    cases, case_of = _cases(planned)
    for i, size in enumerate(sizes):
        cells = list(compress(planned, scored[:, i]))
        model = f"G({architecture.width}, {architecture.depth}, {size})"
        if not architecture.width:
            model = f"{method}, with an ensemble of {size}"
        means = _means(scores[:, i], case_of, len(cases))
        metadata = {"model": model, "fits": len(cells)} | _main_scores(cases, means)
        key, version = (architecture.key, size_key(size)), ensemble_id(networks_id(cells), size)
        yield _partition(key, version, metadata, len(cells), len(planned))


def scores_by_dataset(
    study: Study, method: str, labels: Collection[str], layout: Layout
) -> Iterator[Partition]:
    """These partitions of `datasets`, each with the mean test scores of the method's ensembles."""
    sizes = study.ensemble_sizes
    rows: dict[str, list[list[Any]]] = {}
    for architecture in study.architectures_of(method):
        if not (cells := study.cells(method, architecture, labels)):
            continue
        fit_ids, place = [cell.fit_id for cell in cells], (method, architecture.key)
        _, scores = read_split_scores(layout, *place, fit_ids, sizes, "test", _MAIN_METRICS)
        cases, case_of = _cases(cells)
        for i, size in enumerate(sizes):
            means = _means(scores[:, i], case_of, len(cases))
            for (label, variant), row in zip(cases, means, strict=True):
                if np.isfinite(row).any():
                    shown = (None if np.isnan(mean) else _rounded(mean) for mean in row)
                    key = f"{architecture.key}|{size_key(size)}"
                    rows.setdefault(label, []).append([key, variant, *shown])
    for label, found in rows.items():
        title = f"test scores of {method} so far"
        if len(found) > _MAX_TABLE_ROWS:
            title += f" (the first {_MAX_TABLE_ROWS})"
        table = ScoreTable(["ensemble", "variant"], list(_MAIN_METRICS), found[:_MAX_TABLE_ROWS])
        version = datasets_id(each for each in study.datasets if each.spec.label == label)
        yield Partition((label,), version, {title: table})


def _cases(cells: Sequence[Cell]) -> tuple[list[tuple[str, str]], Array]:
    """The pairs of dataset and variant, and the number of each cell's pair."""
    labels = [(cell.replicate.spec.label, cell.variant.name) for cell in cells]
    cases = {case: number for number, case in enumerate(sorted(set(labels)))}
    return list(cases), np.array([cases[label] for label in labels])


def _partition(
    key: tuple[str, ...], version: str, metadata: dict[str, Any], stored: int, planned: int
) -> Partition:
    if stored < planned:
        metadata = metadata | {"incomplete": f"{stored:,} of its {planned:,} fits are stored."}
    return Partition(key, version, metadata, complete=stored == planned)


@np.errstate(invalid="ignore")
def _means(values: Array, group: Array, groups: int) -> Array:
    """[row, column] -> [group, column], leaving out NaN."""
    sums, counts = np.zeros((2, groups, values.shape[1]))
    np.add.at(sums, group, np.nan_to_num(values))
    np.add.at(counts, group, ~np.isnan(values))
    return sums / counts


def _main_scores(cases: list[tuple[str, str]], means: Array) -> dict[str, Any]:
    """Mean test scores by dataset and variant: as a table, and as numbers that Dagster can plot."""
    rows, columns = (np.isfinite(means).sum(axis=axis) > 0 for axis in (1, 0))
    if not rows.any():  # every fit diverged
        return {}
    cases, means = list(compress(cases, rows)), means[rows][:, columns]
    metrics = list(compress(_MAIN_METRICS, columns))
    plotted = {
        f"test_{name}": np.nanmean(each) for name, each in zip(metrics, means.T, strict=True)
    }
    datasets, dataset_of = np.unique([dataset for dataset, _ in cases], return_inverse=True)
    by_dataset = dict(zip(datasets, _means(means, dataset_of, len(datasets))[:, 0], strict=True))
    by_dataset = {name: mean for name, mean in by_dataset.items() if not np.isnan(mean)}
    if 1 < len(by_dataset) <= _MAX_PLOTTED_DATASETS:
        plotted |= {f"test_{metrics[0]} on {name}": mean for name, mean in by_dataset.items()}
    shown = [
        [*case, *(None if np.isnan(mean) else _rounded(mean) for mean in row)]
        for case, row in zip(cases[:_MAX_TABLE_ROWS], means, strict=False)
    ]
    title = "test scores by dataset"
    if len(shown) < len(cases):
        title += f" (the first {len(shown)} of {len(cases):,})"
    table = ScoreTable(["dataset", "variant"], metrics, shown)
    return {title: table} | {name: _rounded(value) for name, value in plotted.items()}


def _rounded(value: float) -> float:
    return float(f"{value:.4g}") if np.isfinite(value) else value
