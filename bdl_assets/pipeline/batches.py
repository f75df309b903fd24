"""Cutting the cells of one architecture into batches, and telling of those that are done."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.trial import Workload
from bdl_assets.pipeline.effort import batch_bytes, training_seconds, working_bytes
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work.runner import Runner

_MAX_SECONDS = 10.0  # what a crash can lose, and how long the last worker runs alone
_MIN_SECONDS = 0.5  # below this, another shard costs more than another worker saves
_MAX_BYTES = 64 * 2**20
_GPU_BYTES = 2**30  # a GPU gains by stacking, so only the memory of the host limits its batches

Item = TypeVar("Item")
Advance = Callable[[float], None]
"""Is told of each finished batch, by its estimated seconds."""


def ignore_progress(seconds: float) -> None:
    """An `Advance` for callers that show no progress."""


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def keys_of(cells: Iterable[Cell]) -> Array:
    return np.array([cell.key for cell in cells], np.uint64)


def stacking_key(study: Study, cell: Cell) -> Hashable:
    """Cells with the same key can be stacked into arrays."""
    spec, sizes = cell.replicate.spec, cell.replicate.sizes
    variant = cell.variant.name, cell.variant.settings_id, cell.is_trial
    key = *variant, *sizes.values(), study.inputs[spec], spec.signal == "polynomial"
    return (*key, spec.label) if cell.variant.is_black_box else key  # it stores a spec's own points


def cut_into_batches(
    study: Study, cells: list[Cell], seconds_each: float, runner: Runner, *, on_gpu: bool = False
) -> Iterator[list[Cell]]:
    """Even batches of cells that can be stacked, enough to keep the workers busy."""
    seconds, size = seconds_each * len(cells), batch_bytes(study, cells[0]) * len(cells)
    if on_gpu or runner.on_gpu:
        count = math.ceil(len(cells) / _gpu_batch_size(study, cells[0]))
    else:
        count = max(
            math.ceil(seconds / _MAX_SECONDS),
            math.ceil(size / _MAX_BYTES),
            min(runner.workers, math.ceil(seconds / _MIN_SECONDS)),
        )
    count = min(count, len(cells))
    for index in range(count):
        yield cells[index * len(cells) // count : (index + 1) * len(cells) // count]


def trains_faster_on_gpu(study: Study, cells: list[Cell], runner: Runner) -> bool:
    """A baseline, or a user's method or network, never does, since no engine computes it."""
    cell, variant, cost = cells[0], cells[0].variant, study.cost(cells[0])
    if variant.is_black_box or variant.module or not variant.has_architecture:
        return False
    if cost.call == "train" and not variant.training.is_plain_adam:
        return False  # the host prepares each step for the card, and the trial does not time that
    rows = cell.replicate.spec.train_size
    if cost.call in ("train", "loop"):
        rows = min(rows, variant.training.batch_size)
    work = Workload(
        call=cost.call,
        network=study.network(cell),
        networks=min(len(cells), _gpu_batch_size(study, cell)) * cost.copies,
        rows=rows,
        steps=math.ceil(cost.training_rows / rows / cost.copies),
    )
    return runner.gains_by_gpu(work, len(cells) * training_seconds(study, cell))


def _gpu_batch_size(study: Study, cell: Cell) -> int:
    return max(1, _GPU_BYTES // working_bytes(study, cell))
