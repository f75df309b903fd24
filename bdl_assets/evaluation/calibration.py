"""The predictive distribution: a Gaussian whose variance is the model's spread plus the noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.ensemble import Ensemble

# The grid for log(epistemic scale / aleatoric scale), as factors on standard deviations.
_LOG_RATIOS = np.linspace(-4, 3, 29)
_MIN_VARIANCE = 1e-30
# Logarithms are slow, so they are taken of products. So many relative variances cannot overflow.
_FACTORS_AT_ONCE = 64


@dataclass(frozen=True)
class Calibrated:
    ensemble: Ensemble
    epistemic: Array  # variance, [fit, point]
    aleatoric: Array  # variance, [fit, point]

    @cached_property
    def std(self) -> Array:
        return np.sqrt(self.epistemic + self.aleatoric)

    @cached_property
    def z(self) -> Array:
        return self.ensemble.residual / self.std


@dataclass(frozen=True)
class VarianceScales:
    """Factors on the epistemic and the aleatoric variance, each [fit, 1]."""

    spread: Array
    noise: Array

    def __call__(self, ensemble: Ensemble) -> Calibrated:
        noise = np.maximum(ensemble.noise, _MIN_VARIANCE)
        return Calibrated(ensemble, self.spread * ensemble.spread, self.noise * noise)


def calibrate(validation: Ensemble) -> VarianceScales:
    """The most probable factors: a search over their ratio, with the common scale in closed form.

    A spread that is small, or constant in x, cannot be told from noise. A standard normal prior on
    the log ratio then keeps the method's own proportions.
    """
    total = validation.spread + np.maximum(validation.noise, _MIN_VARIANCE, dtype=float)
    share, squares = validation.spread / total, np.square(validation.residual) / total
    points = squares.shape[-1]
    groups = np.arange(0, points, _FACTORS_AT_ONCE)
    scales, losses = [], []
    for log_ratio in _LOG_RATIOS:
        variance = np.expm1(2 * log_ratio) * share + 1.0  # relative to the total
        scale = np.maximum((squares / variance).mean(axis=-1), _MIN_VARIANCE)
        scales.append(scale)
        logs = np.log(np.multiply.reduceat(variance, groups, axis=-1)).sum(axis=-1)
        losses.append(logs + points * np.log(scale) + log_ratio**2)
    best = np.argmin(losses, axis=0)
    scale = np.array(scales)[best, np.arange(len(best))]
    spread_scale = scale * np.exp(2 * _LOG_RATIOS[best])
    return VarianceScales(spread=spread_scale[:, None], noise=scale[:, None])
