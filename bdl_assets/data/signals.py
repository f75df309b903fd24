"""The true functions of synthetic data. Each is scaled to mean 0 and variance 1 on [−1, 1]."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial import legendre

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import generator
from bdl_assets.core.plugins import Plugin

MAX_ORDER = 20
OF_ANY_DIMENSION = ("waves", "ridge")
_GRID_POINTS = 2**14
_WAVES, _FREQUENCY = 128, 2.0


@dataclass(frozen=True)
class Signal:
    function: Callable[[Array], Array]  # [point, input] -> [point]
    inputs: int = 1

    @classmethod
    def standardised(cls, function: Callable[[Array], Array], inputs: int = 1) -> Self:
        if inputs > 2:  # a grid would be too coarse
            x = generator("scale").uniform(-1, 1, (_GRID_POINTS, inputs))
        else:
            side = round(_GRID_POINTS ** (1 / inputs))
            axis = (np.arange(side) + 0.5) * 2 / side - 1
            x = np.stack(np.meshgrid(*[axis] * inputs), axis=-1).reshape(-1, inputs)
        values = function(x)
        mean, std = values.mean(), values.std()
        if not np.ptp(values):
            raise InputError("it is constant on [-1, 1], so it has no signal-to-noise ratio")
        return cls(lambda x: (function(x) - mean) / std, inputs)


def checked_signal(plugin: Plugin, *, takes_rows: bool) -> Callable[[Array], Array]:
    """The function gets x as [point, input] if it `takes_rows`, and otherwise as [point]."""
    function, name = plugin.load(), plugin.reference

    def checked(x: Array) -> Array:
        with plugin.running("fails on an array of x"), np.errstate(all="ignore"):
            y = np.asarray(function((x if takes_rows else x[:, 0]).copy()))
        if y.shape != (len(x),) or y.dtype.kind not in "biuf":
            raise InputError(f"{name} must return an array with a real number for each x")
        if not np.isfinite(y).all():
            point = ", ".join(f"{value:.4g}" for value in x[~np.isfinite(y)][0])
            raise InputError(f"{name} is not finite at x = {point}")
        return y.astype(np.float64)

    return checked


def legendre_basis(x: Array, degree: int) -> Array:
    """Orthonormal under the uniform distribution on [−1, 1]: [point] -> [point, degree + 1]."""
    return legendre.legvander(x, degree) * np.sqrt(2 * np.arange(degree + 1) + 1)


def polynomial_coefficients(order: int, seed: int) -> Array:
    """No term is small, so that a higher order really is harder."""
    rng = generator("polynomial", order, seed)
    terms = rng.uniform(0.5, 1.0, order) * rng.choice([-1.0, 1.0], order)
    return np.concatenate([[0.0], terms / np.linalg.norm(terms)])


def polynomial(order: int, seed: int) -> Signal:
    coefficients = polynomial_coefficients(order, seed)
    return Signal(lambda x: (legendre_basis(x[:, 0], order) * coefficients).sum(axis=1))


def _field(x: Array) -> Array:
    return np.sin(np.pi * x[:, 0]) * np.cos(np.pi * x[:, 1]) + x[:, 0] * x[:, 1]


SHAPES = {
    "sine": Signal(lambda x: np.sin(2 * np.pi * x[:, 0])),
    "step": Signal(lambda x: np.sign(x[:, 0])),
    "chirp": Signal(lambda x: np.sin(2 * np.pi * (x[:, 0] + 1) ** 2)),
    "field": Signal(_field, inputs=2),
}


@cache
def waves(dimensions: int, seed: int, ridge: bool) -> Signal:
    """Equally rough along every axis; or, as a ridge, varying along the diagonal alone.

    In one dimension the two are the same function.
    """
    phases = generator("phases", seed).uniform(0, 2 * np.pi, _WAVES)
    frequencies = generator("waves", seed).normal(0, _FREQUENCY, (dimensions, _WAVES))
    if ridge:
        frequencies = np.tile(frequencies[0], (dimensions, 1)) / np.sqrt(dimensions)

    def function(x: Array) -> Array:
        return np.cos(np.einsum("pi,iw->pw", x, frequencies) + phases).sum(axis=1)

    values = function(generator("scale").uniform(-1, 1, (_GRID_POINTS, dimensions)))
    mean, std = values.mean(), values.std()
    return Signal(lambda x: (function(x) - mean) / std, dimensions)


@cache
def named_signal(name: str) -> Signal:
    return Signal.standardised(SHAPES[name].function, SHAPES[name].inputs)
