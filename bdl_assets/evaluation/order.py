"""Does a network capture a polynomial's order? Its mean, projected on the Legendre basis."""

import numpy as np
from numpy.polynomial.legendre import leggauss

from bdl_assets.core.arrays import Array
from bdl_assets.data.signals import legendre_basis
from bdl_assets.evaluation.ensemble import Ensemble

_DEGREE = 31
# Half the smallest coefficient that a polynomial of order 10 can have.
THRESHOLD = 0.08

NODES, _WEIGHTS = leggauss(64)
_PROJECTION = legendre_basis(NODES, _DEGREE).T * _WEIGHTS / 2  # [degree, node]


def coefficients(values: Array) -> Array:
    """By Gauss–Legendre quadrature: [fit, node] -> [fit, degree]."""
    return np.vecdot(values[:, None], _PROJECTION)  # unlike a matrix product, alike in any batch


def recovered_order(at_nodes: Ensemble) -> Array:
    """The highest degree with a coefficient above the threshold."""
    significant = np.abs(coefficients(at_nodes.mean)) > THRESHOLD
    return (significant * np.arange(_DEGREE + 1.0)).max(axis=-1)


def coefficient_error(at_nodes: Ensemble) -> Array:
    """The Euclidean distance from the true coefficients, whose norm is 1."""
    return np.sqrt(np.square(coefficients(at_nodes.mean - at_nodes.signal)).sum(axis=-1))
