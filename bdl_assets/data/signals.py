"""The functions beneath the noise. Each has mean 0 and variance 1 on [−1, 1]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from bdl_assets.arrays import Array
from bdl_assets.data.spec import DataSpec
from bdl_assets.identity import generator

MAX_ORDER = 20


@dataclass(frozen=True)
class Signal:
    function: Callable[[Array], Array]  # [point, input] -> [point]
    inputs: int = 1


def legendre_basis(x: Array, degree: int) -> Array:
    """Orthonormal under the uniform law on [−1, 1]: [point] -> [point, degree + 1]."""
    return legendre.legvander(x, degree) * np.sqrt(2 * np.arange(degree + 1) + 1)


def polynomial_coefficients(order: int, seed: int) -> Array:
    """No term is small, so that a higher order really is harder."""
    rng = generator("polynomial", order, seed)
    terms = rng.uniform(0.5, 1.0, order) * rng.choice([-1.0, 1.0], order)
    return np.concatenate([[0.0], terms / np.linalg.norm(terms)])


def signal_of(spec: DataSpec, seed: int) -> Signal:
    assert spec.order is not None
    order, coefficients = spec.order, polynomial_coefficients(spec.order, seed)
    return Signal(lambda x: (legendre_basis(x[:, 0], order) * coefficients).sum(axis=1))
