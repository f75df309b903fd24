"""Cutting the cells of one architecture into batches."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from bdl_assets.pipeline.effort import batch_bytes
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work.runner import Runner

_MOST_SECONDS = 10.0  # what a crash can lose, and how long the last worker runs alone
_LEAST_SECONDS = 0.5  # below this, another shard costs more than another worker saves
_MOST_BYTES = 64 * 2**20
_GPU_BYTES = 2**30  # a GPU gains by stacking, so only the memory of the host limits its batches

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def kind(study: Study, cell: Cell) -> Hashable:
    """Cells of one kind can be stacked into arrays."""
    spec, sizes = cell.replicate.spec, study.sizes[cell.replicate]
    return cell.variant.name, *sizes.values(), study.inputs[spec], spec.order is None


def cut(
    study: Study, cells: list[Cell], seconds_each: float, runner: Runner
) -> Iterator[list[Cell]]:
    """Even batches of cells of one kind, enough to keep the workers busy."""
    seconds, size = seconds_each * len(cells), batch_bytes(study, cells[0]) * len(cells)
    if runner.on_gpu:
        count = math.ceil(size / _GPU_BYTES)
    else:
        count = max(
            math.ceil(seconds / _MOST_SECONDS),
            math.ceil(size / _MOST_BYTES),
            min(runner.workers, math.ceil(seconds / _LEAST_SECONDS)),
        )
    count = min(count, len(cells))
    for index in range(count):
        yield cells[index * len(cells) // count : (index + 1) * len(cells) // count]
