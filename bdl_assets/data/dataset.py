"""Drawing the points of a replicate."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.data.noise import NOISES, noise_std
from bdl_assets.data.spec import Replicate

OOD_REACH = 1.1
SCORED_SPLITS = ("validation", "test", "ood")


@dataclass(frozen=True)
class Split:
    x: Array  # [point, input]
    y: Array  # [point]
    signal: Array  # [point]: y without noise; NaN where that is unknown

    @property
    def labelled(self) -> bool:
        """Whether y is a class."""
        return self.y.dtype.kind == "i"

    @property
    def has_signal(self) -> bool:
        return not np.isnan(self.signal.flat[0])


Dataset = dict[str, Split]


def scored_splits(dataset: Dataset) -> dict[str, Split]:
    """A table has no ood rows."""
    return {split: dataset[split] for split in SCORED_SPLITS if split in dataset}


def generate(replicate: Replicate) -> Dataset:
    spec = replicate.spec
    signal, noise = spec.truth(replicate.seed), NOISES[spec.noise]
    # Centring and sizes stay out of the seed, so that specs differing in them are paired.
    seed = (spec.signal, spec.order, spec.noise, spec.snr_db, replicate.number, replicate.seed)
    dataset = {}
    for split, size in spec.sizes.items():
        x = _inputs(generator("x", split, *seed), size, signal.inputs, outside=split == "ood")
        errors = noise.draw(generator("noise", split, *seed), x)
        if spec.centre_noise:
            errors = errors - noise.mean
        clean = signal.function(x)
        dataset[split] = Split(x, clean + noise_std(spec.snr_db) * errors, clean)
    return dataset


def _inputs(rng: Generator, size: int, inputs: int, outside: bool) -> Array:
    x = rng.uniform(-1, 1, (size, inputs))
    if outside:  # one coordinate of each point leaves the box
        rows, axis = np.arange(size), rng.integers(inputs, size=size)
        x[rows, axis] = np.copysign(OOD_REACH - rng.uniform(0, OOD_REACH - 1, size), x[rows, axis])
    return x
