"""Noise of standard deviation 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from bdl_assets.arrays import Array


@dataclass(frozen=True)
class Noise:
    draw: Callable[[Generator, Array], Array]  # at inputs [point, input] -> [point]
    mean: float = 0.0


_RAYLEIGH_SCALE = 1 / math.sqrt(2 - math.pi / 2)

NOISES = {
    "gaussian": Noise(lambda rng, x: rng.standard_normal(len(x))),
    "exponential": Noise(lambda rng, x: rng.exponential(1.0, len(x)), mean=1.0),
    "rayleigh": Noise(
        lambda rng, x: rng.rayleigh(_RAYLEIGH_SCALE, len(x)),
        mean=_RAYLEIGH_SCALE * math.sqrt(math.pi / 2),
    ),
}


def noise_std(snr_db: float) -> float:
    """Beside a signal of variance 1."""
    return 10 ** (-snr_db / 20)
