"""Cutting the cells of one architecture into batches."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from bdl_assets.pipeline.effort import batch_bytes
from bdl_assets.study.model import Cell, Study

_MOST_SECONDS = 10.0  # what a crash can lose, and how long the last worker runs alone
_LEAST_SECONDS = 0.5  # below this, another shard costs more than another worker saves
_MOST_BYTES = 64 * 2**20

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def kind(study: Study, cell: Cell) -> Hashable:
    """Cells of one kind can be stacked into arrays."""
    spec = cell.replicate.spec
    return cell.variant.name, *spec.sizes.values(), study.inputs[spec], spec.order is None


def cut(study: Study, cells: list[Cell], seconds_each: float, workers: int) -> Iterator[list[Cell]]:
    """Even batches of cells of one kind, enough to keep the workers busy."""
    seconds = seconds_each * len(cells)
    count = max(
        math.ceil(seconds / _MOST_SECONDS),
        math.ceil(len(cells) * batch_bytes(study, cells[0]) / _MOST_BYTES),
        min(workers, math.ceil(seconds / _LEAST_SECONDS)),
    )
    count = min(count, len(cells))
    for index in range(count):
        yield cells[index * len(cells) // count : (index + 1) * len(cells) // count]
