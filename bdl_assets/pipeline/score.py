"""Scoring stored fits at the ensemble sizes that the store lacks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, singledispatch

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation.order import NODES
from bdl_assets.inference.method import Fit
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import (
    Advance,
    cut_into_batches,
    grouped,
    ignore_progress,
    keys_of,
    stacking_key,
)
from bdl_assets.pipeline.datasets import Points, kept_points
from bdl_assets.pipeline.effort import scoring_seconds
from bdl_assets.pipeline.partitions import Partition, ensemble_partitions
from bdl_assets.store.fits import StoredFit, read_arrays, stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import stored_scores, write_scores
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Selection, Study
from bdl_assets.work.runner import Runner
from bdl_assets.work.scoring import Scores, ScoreTask, score_batch

Sizes = tuple[int, ...]


def unscored(
    study: Study,
    method: str,
    architecture: Architecture,
    sizes: Sequence[int],
    layout: Layout,
    datasets: Selection = None,
) -> list[tuple[Cell, Sizes]]:
    stored = stored_scores(layout, method, architecture.key)
    return [
        (cell, lacking)
        for cell in study.cells(method, architecture, datasets)
        if (lacking := tuple(m for m in sorted(sizes) if (cell.fit_id, m) not in stored))
    ]


def fit_from_store(study: Study, cells: Sequence[Cell], stored: Mapping[str, StoredFit]) -> Fit:
    arrays = read_arrays([stored[cell.fit_id] for cell in cells])
    return Fit(
        study.network(cells[0]),
        cells[0].likelihood,
        cells[0].variant.config,
        keys_of(cells),
        arrays,
    )


def score_ensembles(
    study: Study,
    method: str,
    wanted: Mapping[Architecture, Sequence[int]],
    layout: Layout,
    runner: Runner,
    advance: Advance = ignore_progress,
    datasets: Selection = None,
) -> Iterator[Partition]:
    """Yields each architecture's sizes as soon as they are stored. It trains nothing."""
    lacking = [
        architecture
        for architecture in wanted
        if unscored(study, method, architecture, wanted[architecture], layout, datasets)
    ]
    points = kept_points(layout)
    scored: Counter[Architecture] = Counter()
    due: dict[Architecture, int] = {}

    def tasks() -> Iterator[tuple[tuple[list[Cell], Sizes, list[bool]], object]]:
        for architecture in reversed(lacking):
            stored = stored_fits(layout, method, architecture.key)
            todo = unscored(study, method, architecture, wanted[architecture], layout, datasets)
            todo = [pair for pair in todo if pair[0].fit_id in stored]
            due[architecture] = len(todo)
            for group in grouped(todo, lambda pair: (stacking_key(study, pair[0]), pair[1])):
                cells, sizes = [cell for cell, _ in group], group[0][1]
                cells.sort(key=lambda cell: stored[cell.fit_id].shard)  # few shards to a batch
                seconds = scoring_seconds(study, cells[0], sizes)
                for batch in cut_into_batches(study, cells, seconds, runner):
                    diverged = [stored[cell.fit_id].status == "diverged" for cell in batch]
                    fit = fit_from_store(study, batch, stored)
                    yield (batch, sizes, diverged), score_task(study, batch, fit, sizes, points)

    for (batch, sizes, diverged), scores in runner.map(score_batch, tasks()) if lacking else ():
        architecture = batch[0].architecture
        store_scores(layout, batch, sizes, diverged, scores)
        advance(len(batch) * scoring_seconds(study, batch[0], sizes))
        scored[architecture] += len(batch)
        if scored[architecture] == due[architecture]:
            yield from ensemble_partitions(
                study, method, architecture, wanted[architecture], layout
            )
    for architecture in wanted:
        if not scored[architecture]:
            yield from ensemble_partitions(
                study, method, architecture, wanted[architecture], layout
            )


def store_scores(
    layout: Layout, batch: list[Cell], sizes: Sizes, diverged: list[bool], scores: Scores
) -> None:
    for values in scores.values():
        values[diverged] = np.nan
    place = batch[0].variant.method, batch[0].architecture.key
    write_scores(layout, *place, [cell.fit_id for cell in batch], sizes, scores)


@singledispatch
def score_task(study: Study, cells: list[Cell], fit: Fit, sizes: Sizes, points: Points) -> object:
    """A task for `score_batch`. A study that registers a `fit_task` registers this too."""
    method, datasets = cells[0].variant.method, [points(cell.replicate) for cell in cells]
    if cells[0].is_trial:
        return ScoreTask(method, fit, datasets, sizes, is_trial=True)
    signals = [
        _at_nodes(spec, study.seed, cell.replicate.number if spec.fresh_signal else 0)
        for cell in cells
        if isinstance(spec := cell.replicate.spec, SyntheticSpec) and spec.order is not None
    ]
    polynomials = np.array(signals) if signals else None
    return ScoreTask(method, fit, datasets, sizes, polynomials)


@lru_cache(maxsize=32_768)
def _at_nodes(spec: SyntheticSpec, seed: int, replicate: int) -> Array:
    """Every architecture needs it, and replicates share it unless each draws its own."""
    return spec.truth(seed, replicate).function(NODES[:, None])


def any_dataset_complete(study: Study, layout: Layout) -> bool:
    """Whether some dataset is scored on the whole grid."""
    lacking = {
        cell.replicate.spec.label
        for method in study.methods
        for architecture in study.architectures_of(method)
        for cell, _ in unscored(study, method, architecture, study.ensemble_sizes, layout)
    }
    return any(spec.label not in lacking for spec in study.data)


def any_scored(study: Study, layout: Layout) -> bool:
    """Whether the store has a score for any of the study's cells."""
    for method in study.methods:
        for architecture in study.architectures_of(method):
            scored = {fit_id for fit_id, _ in stored_scores(layout, method, architecture.key)}
            if any(cell.fit_id in scored for cell in study.cells(method, architecture)):
                return True
    return False
