"""What the metrics need to know of an ensemble's draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.mixture import Density, Mixtures


@dataclass(frozen=True)
class Ensemble:
    """The first m draws of several fits on one split. Every array is [fit, point]."""

    y: Array
    signal: Array
    mean: Array
    spread: Array  # the variance between draws
    member_error: Array  # the draws' mean squared error
    noise: Array  # the method's estimate of the noise variance
    density: Density | None = None  # of the draws themselves, where the points' inputs are known
    size: int = 0  # m

    @cached_property
    def residual(self) -> Array:
        return self.y - self.mean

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
    noise = np.broadcast_to(noise, draws.shape)
    # Sums are taken about the first draw, so that equal draws have exactly no spread.
    origin = draws[:, 0].astype(np.float64)
    total, squares, errors, noises = np.zeros((4, *y.shape))
    for index in range(sizes[-1]):
        draw, m = draws[:, index], index + 1
        offset = draw - origin
        total += offset
        squares += np.square(offset)
        errors += np.square(y - draw)
        noises += noise[:, index]
        if m in sizes:
            shift = total / m
            spread = np.maximum(squares / m - np.square(shift), 0)
            yield Ensemble(y, signal, origin + shift, spread, errors / m, noises / m, mixtures, m)
