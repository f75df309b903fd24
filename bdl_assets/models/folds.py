"""Cutting a table's rows into folds: at random, by group, or forward in time."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count
from bdl_assets.core.identity import generator
from bdl_assets.tables.options import TableError, Wording, fold_column

FOLDS = 10
MIN_GROUPS = 3
MIN_WEIGHTED_ROWS = 5  # where a row may stand for several
MIN_TIMES = 2 * FOLDS  # only the later half of the times is cut into folds


@dataclass(frozen=True)
class Folding:
    """The rule that assigns rows to folds."""

    by: Literal["rows", "inputs", "counts", "group", "time"]
    column: str | None
    units: Array  # [row]: rows of one unit stay together. Times are numbered in order
    most: int = FOLDS  # the number of folds, if there are as many units
    strata: Array | None = None  # [unit]: each of these classes is spread evenly over the folds

    @classmethod
    def by_group(cls, column: str, groups: Array) -> Self:
        if (found := groups.max() + 1) < MIN_GROUPS:
            raise TableError(
                fold_column("group", column),
                f" has {count(found, 'group')}, and {MIN_GROUPS} are needed.",
            )
        return cls(by="group", column=column, units=groups)

    @classmethod
    def by_time(cls, column: str, times: Array) -> Self:
        distinct, ranks = np.unique(times, return_inverse=True)
        if len(distinct) < MIN_TIMES:
            raise TableError(
                fold_column("time", column),
                f" has {len(distinct)} different times, and {MIN_TIMES} are needed."
                " With so few, use ",
                Wording(python="groups= instead.", flags="--group.", keys="group in [[data]]."),
            )
        return cls(by="time", column=column, units=ranks)

    @property
    def count(self) -> int:
        return min(self.most, int(self.units.max()) + 1)

    def folds(self, seed: int, shuffle: int = 0) -> Array:
        """Returns each row's fold. It is −1 for the earlier half of the times, which only train."""
        sizes = np.bincount(self.units)
        if self.by == "time":
            return np.maximum(self.units * 2 * self.most // len(sizes) - self.most, -1)
        order = generator("folds", seed, shuffle).permutation(len(sizes))
        # Dealing out the largest units first keeps the folds even.
        order = order[np.argsort(-sizes[order], kind="stable")]
        if self.strata is not None:
            order = order[np.argsort(self.strata[order], kind="stable")]
        folds = np.empty_like(order)
        folds[order] = np.arange(len(order)) % self.count
        return folds[self.units]

    def training(self, folds: Array, *held_out: int) -> Array:
        """Marks the rows to train on when these folds are held out."""
        return folds < min(held_out) if self.by == "time" else ~np.isin(folds, held_out)

    def split(self, seed: int, replicate: int) -> dict[str, Array]:
        """A study's replicate holds out two folds, so five replicates hold out every row once."""
        shuffle, validation = divmod(2 * replicate, self.count)
        folds, test = self.folds(seed, shuffle), (validation + 1) % self.count
        return {
            "train": self.training(folds, validation, test),
            "validation": folds == validation,
            "test": folds == test,
        }
