"""Random numbers for a batch of fits, each from its own key, so that neighbours do not matter."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator


class Streams:
    """Every result's first axis is the fit."""

    def __init__(self, purpose: str, keys: Array) -> None:
        self._generators = [generator(purpose, int(key)) for key in keys]

    def normal(self, *shape: int) -> Array:
        values = np.empty((len(self._generators), *shape), np.float32)
        for rng, own in zip(self._generators, values, strict=True):
            rng.standard_normal(dtype=np.float32, out=own)
        return values

    def uniform(self, *shape: int) -> Array:
        return np.stack([rng.random(shape, np.float32) for rng in self._generators])

    def gamma(self, concentration: float, *shape: int) -> Array:
        return np.stack([rng.standard_gamma(concentration, shape) for rng in self._generators])

    def permutation(self, count: int) -> Array:
        return np.stack([rng.permutation(count) for rng in self._generators])
