"""Content ids, which hash a stored thing's inputs, and random numbers from explicit keys."""

import copy
import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array

ID_LENGTH = 20
ANY_ID = "[0-9a-f]" * ID_LENGTH  # a glob that matches only the files that we name


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:ID_LENGTH]


def content_id(*parts: object) -> str:
    """A hash of JSON values and dataclasses, the same on every machine."""
    return digest(_JSON.encode(parts).encode())


def random_key(*parts: object) -> int:
    """An unsigned 64-bit key."""
    return int(content_id(*parts)[:16], 16)


def generator(*parts: object) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(random_key(*parts)))


class Streams:
    """One generator for each fit's key, so that a fit does not depend on the rest of its batch.

    The first axis of every result is the fit.
    """

    def __init__(self, purpose: str, keys: Array) -> None:
        self._generators = [generator(purpose, int(key)) for key in keys]

    def take(self, fits: Array) -> "Streams":
        """The generators of some of the fits. Drawing from them advances these too."""
        some = copy.copy(self)
        some._generators = [self._generators[fit] for fit in fits]
        return some

    def __len__(self) -> int:
        return len(self._generators)

    def normal(self, *shape: int) -> Array:
        values = np.empty((len(self._generators), *shape), np.float32)
        for rng, row in zip(self._generators, values, strict=True):
            rng.standard_normal(dtype=np.float32, out=row)
        return values

    def uniform(self, *shape: int) -> Array:
        return np.stack([rng.random(shape, np.float32) for rng in self._generators])

    def gamma(self, concentration: float | Array, *shape: int) -> Array:
        return np.stack([rng.standard_gamma(concentration, shape) for rng in self._generators])

    def keys(self, *shape: int) -> Array:
        return np.stack([rng.integers(2**64, size=shape, dtype="u8") for rng in self._generators])

    def permutation(self, count: int) -> Array:
        return np.stack([rng.permutation(count) for rng in self._generators])


def changed_fields(instance: Any) -> dict[str, object]:
    # Leaving defaults out lets a new setting keep old ids. So a default never changes without a
    # new algorithm version; a test pins them.
    return {
        field.name: getattr(instance, field.name)
        for field in dataclasses.fields(instance)
        if field.compare and getattr(instance, field.name) != field.default
    }


_JSON = json.JSONEncoder(sort_keys=True, default=changed_fields)
