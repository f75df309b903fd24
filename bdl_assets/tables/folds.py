"""Cutting a table's rows into folds: at random, by group, or forward in time."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import generator

FOLDS, FEWEST_GROUPS = 10, 3


@dataclass(frozen=True)
class Folding:
    by: Literal["rows", "group", "time"]
    column: str | None
    units: Array  # [row]: rows of one unit stay together. Times are numbered in order

    @classmethod
    def by_group(cls, column: str, groups: Array) -> Self:
        if (count := groups.max() + 1) < FEWEST_GROUPS:
            raise InputError(
                f"--group {column!r} has {count} group(s), and {FEWEST_GROUPS} are needed."
            )
        return cls("group", column, groups)

    @classmethod
    def by_time(cls, column: str, times: Array) -> Self:
        distinct, ranks = np.unique(times, return_inverse=True)
        if len(distinct) < 2 * FOLDS:
            raise InputError(
                f"--time {column!r} has {len(distinct)} different times, and {2 * FOLDS} are"
                " needed."
                " With so few, use --group."
            )
        return cls("time", column, ranks)

    @property
    def count(self) -> int:
        return min(FOLDS, int(self.units.max()) + 1)

    def folds(self, seed: int, shuffle: int = 0) -> Array:
        """Each row's fold. The earlier half of the times are in none (−1): they only train."""
        sizes = np.bincount(self.units)
        if self.by == "time":
            return np.maximum(self.units * 2 * FOLDS // len(sizes) - FOLDS, -1)
        order = generator("folds", seed, shuffle).permutation(len(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]  # dealt largest first, to be even
        folds = np.empty_like(order)
        folds[order] = np.arange(len(order)) % self.count
        return folds[self.units]

    def training(self, folds: Array, *held_out: int) -> Array:
        """The rows to learn from, where some folds are held out."""
        return folds < min(held_out) if self.by == "time" else ~np.isin(folds, held_out)

    def split(self, seed: int, replicate: int) -> dict[str, Array]:
        """A study's replicate holds out two folds, so five replicates hold out every row once."""
        shuffle, turn = divmod(2 * replicate, self.count)
        folds, test = self.folds(seed, shuffle), (turn + 1) % self.count
        train = self.training(folds, turn, test)
        return {"train": train, "validation": folds == turn, "test": folds == test}
