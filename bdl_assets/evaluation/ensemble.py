"""What the metrics need to know of an ensemble's draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.mixture import Density, Mixtures


class Moments(NamedTuple):
    mean: Array
    variance: Array

    @classmethod
    def of(cls, samples: Array) -> Self:
        return cls(samples.mean(axis=-1), samples.var(axis=-1))


@dataclass(frozen=True)
class Ensemble:
    """The first m draws of several fits on one split. Every array is [fit, point]."""

    y: Array
    signal: Array
    mean: Array
    spread: Array  # the variance between draws
    noise: Array  # the method's estimate of the noise variance
    density: Density | None = None  # of the draws themselves, where the points' inputs are known
    size: int = 0  # m

    @cached_property
    def residual(self) -> Array:
        return self.y - self.mean

    @cached_property
    def residual_moments(self) -> Moments:
        return Moments.of(self.residual)

    @cached_property
    def noise_moments(self) -> Moments:
        return Moments.of(self.true_noise)

    @cached_property
    def z(self) -> Array:
        return self.residual / np.sqrt(self.spread + self.noise)

    @cached_property
    def true_noise(self) -> Array:
        return self.y - self.signal


def nested_ensembles(
    draws: Array,
    noise: Array,
    y: Array,
    signal: Array,
    sizes: Sequence[int],
    x: Array | None = None,
) -> Iterator[Ensemble]:
    """An ensemble for each of the ascending sizes, in one pass over [fit, draw, point]."""
    mixtures = None if x is None else Mixtures(draws, noise, x, y, sizes)
    noises = np.broadcast_to(noise, (*draws.shape[:2], noise.shape[-1])).cumsum(1, dtype=float)
    # Sums are taken about the first draw, so that equal draws have exactly no spread.
    origin = draws[:, 0].astype(np.float64)
    total, squares, offset = np.zeros((3, *y.shape))
    for index in range(sizes[-1]):
        total += np.subtract(draws[:, index], origin, out=offset)
        squares += np.square(offset, out=offset)
        if (m := index + 1) in sizes:
            shift = total / m
            spread = np.maximum(squares / m - np.square(shift), 0)
            mean_noise = np.broadcast_to(noises[:, index] / m, y.shape)
            yield Ensemble(y, signal, origin + shift, spread, mean_noise, mixtures, m)
