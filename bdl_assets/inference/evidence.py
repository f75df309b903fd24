"""Learning the prior by the evidence of the linearised network (MacKay 1992).

Damped Gauss–Newton steps move the weights toward the posterior's mode. Between them, each block's
scale and the noise move toward the values of greatest evidence (Foresee and Hagan 1997).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from bdl_assets.core.arrays import Array
from bdl_assets.inference.posterior import NOISE_RATE
from bdl_assets.inference.prior import SCALE_SHAPE, Blocks

ROUNDS, STEPS = 20, 3  # updates of the scales, and the Gauss–Newton steps before each
# The first steps are under a wide prior. If the network still underfits when the scales first move,
# they shrink, and the noise explains the signal. The gain is the product of the layers' scales.
_FIRST_GAIN, _FIRST_STEPS = 100.0, 15
_ATTEMPTS = 8  # at one step, each with more damping
_JITTER = 1e-13  # relative to a Gram matrix's trace, so that rounding leaves it positive definite


@dataclass(frozen=True)
class Regression:
    """Functions of all the weights. Each row is divided by its noise's relative deviation."""

    residuals: Callable[[Array], Array]  # [row]
    jacobian: Callable[[Array], Array]  # of the outputs, [row, free weight]
    free: Array  # the indices of the weights that may move


def learn_prior(regression: Regression, blocks: Blocks, weights: Array) -> tuple[Array, Array]:
    """The posterior's mode and each block's squared scale, starting from trained weights."""
    free, layers = regression.free, len(blocks.sizes) // 2
    squared_scales = np.full(len(blocks.sizes), _FIRST_GAIN ** (2 / layers))
    residuals = regression.residuals(weights)
    noise = (2 * NOISE_RATE + residuals @ residuals) / len(residuals)
    for number in range(ROUNDS):
        prior_std = np.sqrt(blocks.variance(squared_scales)[free], dtype=np.float64)
        damping = 1.0  # afresh, since rounding drives it up without end at the last round's mode
        for _ in range(STEPS if number else _FIRST_STEPS):
            ridge = _Ridge(regression.jacobian(weights) * (prior_std / np.sqrt(noise)))
            if not np.isfinite(ridge.gram).all():  # the training diverged
                return weights, squared_scales
            position = weights[free] / prior_std
            energy = residuals @ residuals / noise + position @ position
            downhill = residuals @ ridge.design / np.sqrt(noise) - position
            for _ in range(_ATTEMPTS):
                moved = weights.copy()
                moved[free] += prior_std * ridge.solve(downhill, 1 + damping)
                errors = regression.residuals(moved)
                if errors @ errors / noise + np.square(moved[free] / prior_std).sum() < energy:
                    weights, residuals, damping = moved, errors, damping / 3
                    break
                damping = max(4 * damping, 0.1)
        determined, uncertain = np.zeros((2, len(weights)))
        determined[free], uncertain[free] = ridge.determined(), weights[free]
        squared_scales = blocks.rates(uncertain) / (SCALE_SHAPE + blocks.sums(determined) / 2)
        spare_rows = max(len(residuals) - determined.sum(), 1e-6)
        noise = (2 * NOISE_RATE + residuals @ residuals) / spare_rows
    return weights, squared_scales


class _Ridge:
    """Ridge regression on a design D, through the smaller of DᵀD and DDᵀ."""

    def __init__(self, design: Array) -> None:
        self.design, self._wide = design, design.shape[0] < design.shape[1]
        self.gram = design @ design.T if self._wide else design.T @ design

    def solve(self, vector: Array, penalty: float) -> Array:
        """(DᵀD + penalty I)⁻¹ vector"""
        factor = self._factor(penalty), True
        if self._wide:
            return (vector - cho_solve(factor, self.design @ vector) @ self.design) / penalty
        return cho_solve(factor, vector)

    def determined(self) -> Array:
        """The share of each weight's prior variance that the rows remove: MacKay's γ."""
        columns = self.design if self._wide else np.eye(len(self.gram))
        shares = np.square(solve_triangular(self._factor(1.0), columns, lower=True)).sum(axis=0)
        return shares if self._wide else 1 - shares

    def _factor(self, penalty: float) -> Array:
        matrix = self.gram.copy()
        matrix.flat[:: len(matrix) + 1] += penalty + _JITTER * matrix.trace()
        return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)[0]
