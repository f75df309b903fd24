"""Noise of standard deviation 1, on average over [−1, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.random import Generator

from bdl_assets.core.arrays import Array

_RAYLEIGH_SCALE = 1 / math.sqrt(2 - math.pi / 2)
_STUDENT_DEGREES = 3
_AUTOCORRELATION = 0.9
_CORRELATION_LENGTH = 0.05
_WAVES = 256


@dataclass(frozen=True)
class Noise:
    draw: Callable[[Generator, Array], Array]  # at inputs [point, input] -> [point]
    mean: float = 0.0


def _student_t(rng: Generator, x: Array) -> Array:
    return rng.standard_t(_STUDENT_DEGREES, len(x)) * math.sqrt(1 - 2 / _STUDENT_DEGREES)


def _input_dependent(rng: Generator, x: Array) -> Array:
    """Nine times as wide at x = 1 as at x = −1."""
    return rng.standard_normal(len(x)) * (1 + 0.8 * x[:, 0]) / math.sqrt(1 + 0.8**2 / 3)


def _time_correlated(rng: Generator, x: Array) -> Array:
    """A stationary AR(1) process; the points were measured in order of their first input."""
    innovation_std = math.sqrt(1 - _AUTOCORRELATION**2)
    shocks = rng.standard_normal(len(x))
    series = accumulate(
        shocks, lambda last, shock: _AUTOCORRELATION * last + innovation_std * shock
    )
    return np.array(list(series))[np.argsort(np.argsort(x[:, 0]))]


def _space_correlated(rng: Generator, x: Array) -> Array:
    """A field with a squared-exponential covariance, as a sum of random waves."""
    frequencies = rng.normal(0, 1 / _CORRELATION_LENGTH, (_WAVES, x.shape[1]))
    total = np.zeros(len(x))
    for frequency, phase in zip(frequencies, rng.uniform(0, 2 * np.pi, _WAVES), strict=True):
        total += np.cos((x * frequency).sum(axis=1) + phase)
    return total * math.sqrt(2 / _WAVES)


NOISES = {
    "gaussian": Noise(lambda rng, x: rng.standard_normal(len(x))),
    "exponential": Noise(lambda rng, x: rng.exponential(1.0, len(x)), mean=1.0),
    "rayleigh": Noise(
        lambda rng, x: rng.rayleigh(_RAYLEIGH_SCALE, len(x)),
        mean=_RAYLEIGH_SCALE * math.sqrt(math.pi / 2),
    ),
    "student_t": Noise(_student_t),
    "input_dependent": Noise(_input_dependent),
    "time_correlated": Noise(_time_correlated),
    "space_correlated": Noise(_space_correlated),
}


def noise_std(snr_db: float) -> float:
    """The noise's standard deviation at this SNR, for a signal of variance 1."""
    return 10 ** (-snr_db / 20)
