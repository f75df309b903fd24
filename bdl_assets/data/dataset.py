"""The rows of one replicate, by split."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array

OOD_REACH = 0.1  # by default, out-of-distribution inputs lie up to this far beyond [−1, 1]
SCORED_SPLITS = ("validation", "test", "ood")


@dataclass(frozen=True)
class Split:
    x: Array  # [point, input]
    y: Array  # [point]
    signal: Array  # [point]: y without noise; NaN where that is unknown

    @property
    def has_signal(self) -> bool:
        return not np.isnan(self.signal.flat[0])


Dataset = dict[str, Split]


def scored_splits(dataset: Dataset) -> dict[str, Split]:
    """The splits that are scored. A user's table has no ood split."""
    return {split: dataset[split] for split in SCORED_SPLITS if split in dataset}
