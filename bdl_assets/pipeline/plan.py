"""What a study still needs, how long that will take, and whether this machine can give it."""

import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product, starmap
from operator import itemgetter

import numpy as np
import psutil

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import format_bytes
from bdl_assets.data.spec import Replicate
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.pipeline import effort
from bdl_assets.pipeline.batches import grouped
from bdl_assets.pipeline.fit import untrained
from bdl_assets.pipeline.score import unscored
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Selection, Study
from bdl_assets.work.runner import Runner

_USABLE_MEMORY = 0.8
_BYTES_PER_ENSEMBLE = 3_000  # its scores in a shard, the database, the snapshot and a build
_BYTES_PER_POINT = 100  # likewise
_RUN_SECONDS = 10.0  # starting, publishing and drawing
_PARTITION_SECONDS = 0.02
_PUBLISH_SECONDS = 2e-4  # an ensemble


@dataclass
class Plan:
    fits: int
    to_train: int = 0
    to_score: int = 0  # ensembles: fits × sizes
    seconds: float = 0.0  # in the units of `effort`
    disk_bytes: int = 0
    partitions: int = 0  # of networks and ensembles, with something to do


def make_plan(study: Study, layout: Layout, workers: int, datasets: Selection = None) -> Plan:
    """Raises InputError if the work cannot fit in memory or on the disk."""
    check_memory(study, workers)
    plan = Plan(study.fits_on(datasets))
    for replicate in study.datasets:
        if not layout.dataset(replicate.dataset_id).exists():
            plan.disk_bytes += _BYTES_PER_POINT * sum(replicate.spec.sizes.values())
    for method in study.methods:
        # The largest first, to refuse early.
        for architecture in reversed(study.architectures_of(method)):
            later = study.later_cells(method, architecture, datasets)
            to_train = untrained(study, method, architecture, layout, datasets) + later
            for cell, count in _alike(to_train):
                plan.to_train += count
                plan.seconds += count * effort.training_seconds(study, cell)
                plan.disk_bytes += count * 4 * study.cost(cell).stored_floats
            todo = unscored(study, method, architecture, study.ensemble_sizes, layout, datasets)
            todo += [(cell, study.ensemble_sizes) for cell in later]
            for group in grouped(todo, itemgetter(1)):
                sizes = group[0][1]
                for cell, count in _alike(cell for cell, _ in group):
                    plan.to_score += count * len(sizes)
                    plan.seconds += count * effort.scoring_seconds(study, cell, sizes)
                    plan.disk_bytes += count * _BYTES_PER_ENSEMBLE * len(sizes)
            plan.partitions += bool(to_train) + bool(todo) * len(study.ensemble_sizes)
            _check_disk(study, layout, plan.disk_bytes)
    plan.seconds += sum(stage.seconds_left(study, layout) for stage in study.kind.stages(study))
    return plan


def _alike(cells: Iterable[Cell]) -> list[tuple[Cell, int]]:
    """Replicates cost the same, so one stands for all, with their number."""
    groups = grouped(cells, lambda cell: (id(cell.variant), id(cell.replicate.spec)))
    return [(group[0], len(group)) for group in groups]


def check_memory(study: Study, workers: int) -> None:
    # The largest network need not be the worst: Laplace takes only the last layer of that.
    cells: list[Cell] = []
    for design in study.designs:
        by_size = {(*spec.sizes.values(), study.inputs[spec]): spec for spec in design.data}
        replicates = [Replicate(spec, 0, study.seed) for spec in by_size.values()]
        recipes = [recipe for variant in design.variants for recipe in variant.recipes]
        cells += starmap(Cell, product(recipes, design.architectures, replicates))
    if not cells:
        return
    cell = max(cells, key=lambda cell: effort.peak_bytes(study, cell))
    needed = min(workers, study.fits) * effort.peak_bytes(study, cell)
    limit = _USABLE_MEMORY * psutil.virtual_memory().total
    if needed > limit:
        raise InputError(
            f"{study.source}: {cell.variant.method} at grid.widths = {cell.architecture.width},"
            f" grid.depths = {cell.architecture.depth} and"
            f" grid.ensemble_sizes = {study.ensemble_sizes[-1]} on"
            f" {cell.replicate.spec.label} needs {format_bytes(needed)} of memory with {workers}"
            f" threads, and the limit here is {format_bytes(limit)}. Make one of them smaller."
        )


def _check_disk(study: Study, layout: Layout, needed: int) -> None:
    folder = next(path for path in (layout.root, *layout.root.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{study.source}: with grid.widths up to {study.widths[-1]}, grid.depths up to"
            f" {study.depths[-1]} and replicates = {study.replicates}, the study needs at least"
            f" {format_bytes(needed)} of disk, and {folder} has {format_bytes(free)} free."
            " Thin the grid or choose another warehouse."
        )


def forecast_seconds(study: Study, plan: Plan, runner: Runner) -> float:
    if not plan.seconds:
        return 0.0
    return (
        plan.seconds * _slowness(runner.engine) / runner.workers
        + _PARTITION_SECONDS * plan.partitions
        + _PUBLISH_SECONDS * study.fits * len(study.ensemble_sizes)
        + _RUN_SECONDS
    )


def _slowness(engine: Engine) -> float:
    """The time that a mid-sized network takes to train here ÷ the time that `effort` expects."""
    network, keys = Network(width=64, depth=6), np.zeros(1, np.uint64)
    x = np.linspace(-1.7, 1.7, 1024, dtype=np.float32)[None, :, None]
    examples = Examples(x, np.sin(3 * x), np.zeros(1, np.int64))
    recipe = Recipe(steps=1000, batch_size=64, learning_rate=3e-3, dropout=0.05)
    weights, times = initial_weights(network, keys), []
    for _ in range(3):  # the first may compile
        start = time.perf_counter()
        engine.train(network, weights, examples, keys, recipe)
        times.append(time.perf_counter() - start)
    return min(times) / (recipe.steps * recipe.batch_size * effort.row_seconds(network))
