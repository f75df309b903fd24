"""Training the fits that the store lacks."""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation.order import NODES
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import (
    Advance,
    cut_into_batches,
    grouped,
    ignore_progress,
    keys_of,
    stacking_key,
    trains_faster_on_gpu,
)
from bdl_assets.pipeline.datasets import Points, kept_points
from bdl_assets.pipeline.effort import scoring_seconds, training_seconds
from bdl_assets.pipeline.partitions import Partition, networks_partition
from bdl_assets.pipeline.score import score_task, store_scores
from bdl_assets.store.activity import training_lock
from bdl_assets.store.errors import stored_errors, write_errors
from bdl_assets.store.fits import stored_fits, write_fits
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Selection, Study
from bdl_assets.work.fitting import FitTask, Fitted, fit_batch
from bdl_assets.work.plugins import BlackBoxTask
from bdl_assets.work.runner import OnGpu, Runner, run_call
from bdl_assets.work.scoring import score_batch


class _Batch(NamedTuple):
    cells: list[Cell]
    diverged: list[bool] | None = None  # known if it is trained, and is now being scored


def untrained(
    study: Study,
    method: str,
    architecture: Architecture,
    layout: Layout,
    datasets: Selection = None,
) -> list[Cell]:
    stored = stored_fits(layout, method, architecture.key)
    cells = study.cells(method, architecture, datasets)
    return [cell for cell in cells if cell.fit_id not in stored]


def fit_architectures(
    study: Study,
    method: str,
    architectures: Collection[Architecture],
    layout: Layout,
    runner: Runner,
    advance: Advance = ignore_progress,
    datasets: Selection = None,
    *,
    retry: bool = True,
    score_too: bool = False,
) -> Iterator[Partition]:
    """Yields each architecture as soon as its fits are stored.

    One run at a time trains an architecture, so no fit is trained twice. `retry` includes the
    cells on which a user's code has failed before. `score_too` scores most batches between the
    others' training: the metrics hold the GIL and the kernels do not, so that keeps all cores busy.
    """

    def to_train(architecture: Architecture) -> list[Cell]:
        failed = {} if retry else stored_errors(layout, method, architecture.key)
        cells = untrained(study, method, architecture, layout, datasets)
        return [cell for cell in cells if cell.fit_id not in failed]

    def stacks(cells: list[Cell]) -> list[list[Cell]]:
        return grouped(cells, lambda cell: stacking_key(study, cell))

    lacking = []
    for architecture in architectures:
        if cells := to_train(architecture):
            lacking.append(architecture)
            for group in stacks(cells):  # trials are remembered, and are fair only on idle cores
                trains_faster_on_gpu(study, group, runner)
    # The largest first, so that no worker is left alone with a long batch at the end. As every run
    # takes the locks in this one order, no two can wait for each other.
    lacking.sort(key=lambda each: (-(each.width**2) * each.depth, each))
    locks = {each: training_lock(layout, method, each.key) for each in lacking}
    points = kept_points(layout)
    trained: Counter[Architecture] = Counter()
    due: dict[Architecture, int] = {}

    unscored: deque[tuple[_Batch, object]] = deque()

    def tasks() -> Iterator[tuple[_Batch, Any]]:
        for architecture in lacking:
            locks[architecture].acquire()
            cells = to_train(architecture)
            due[architecture] = len(cells)
            if not cells:  # another run has trained them meanwhile
                locks[architecture].release()
            for group in stacks(cells):
                seconds = training_seconds(study, group[0])
                on_gpu = trains_faster_on_gpu(study, group, runner)
                for batch in cut_into_batches(study, group, seconds, runner, on_gpu=on_gpu):
                    task = fit_batch, fit_task(study, batch, points)
                    yield _Batch(batch), OnGpu(task) if on_gpu else task
                    while unscored:
                        yield unscored.popleft()

    try:
        for (batch, diverged), result in runner.map(run_call, tasks()) if lacking else ():
            architecture, sizes = batch[0].architecture, study.ensemble_sizes
            if diverged is not None:
                store_scores(layout, batch, sizes, diverged, result)
                advance(len(batch) * scoring_seconds(study, batch[0], sizes))
                continue
            _store(batch, result, layout)
            advance(len(batch) * training_seconds(study, batch[0]))
            # A whole stack from a GPU is too much for one core to score.
            if score_too and not result.errors and result.engine != "torch":
                scoring = score_batch, score_task(study, batch, result.fit, sizes, points)
                unscored.append(
                    (_Batch(batch, [s == "diverged" for s in result.statuses]), scoring)
                )
            trained[architecture] += len(batch)
            if trained[architecture] == due[architecture]:
                locks[architecture].release()
                yield networks_partition(study, method, architecture, layout, trained[architecture])
    finally:
        for lock in locks.values():
            lock.release()
    for architecture in architectures:
        if not trained[architecture]:
            yield networks_partition(study, method, architecture, layout, 0)


def _store(batch: list[Cell], fitted: Fitted, layout: Layout) -> None:
    place = batch[0].variant.method, batch[0].architecture.key
    if fitted.errors:
        write_errors(layout, *place, {batch[i].fit_id: text for i, text in fitted.errors.items()})
    if fit_ids := [cell.fit_id for i, cell in enumerate(batch) if i not in fitted.errors]:
        write_fits(layout, *place, fit_ids, fitted)


@singledispatch
def fit_task(study: Study, cells: list[Cell], points: Points) -> object:
    """A task for `fit_batch`. A study whose cells are trained in another way registers its own."""
    variant, network = cells[0].variant, study.network(cells[0])
    datasets = [points(cell.replicate) for cell in cells]
    keys, box = keys_of(cells), cells[0].replicate.spec.box
    task = FitTask(
        variant.method,
        network,
        cells[0].likelihood,
        variant.training,
        variant.config,
        datasets,
        keys,
        box,
    )
    if not variant.is_black_box:
        return task
    spec, extra = cells[0].replicate.spec, np.empty((0, network.inputs))
    if isinstance(spec, SyntheticSpec) and network.inputs == 1:
        extra = np.concatenate([NODES, spec.curve])[:, None]
    return BlackBoxTask(task=task, extra=extra)
