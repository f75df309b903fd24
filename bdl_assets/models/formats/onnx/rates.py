"""The distributions of a model with an exposure, as in `models.predict.rates`.

ONNX has no special functions, so the quantiles are found from the distributions' series.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bdl_assets.models.formats.onnx.graph import Tensor
from bdl_assets.models.predict.rates import LEAST_MEAN, Scatter

_COUNTS_AT_ONCE, _MAX_COUNT = 256, 10**8  # a greater quantile is NaN
_MAX_STEPS, _TOLERANCE = 100, 1e-9


@dataclass(frozen=True)
class Scattered:
    """Each tensor is [row, 1]."""

    scatter: Scatter
    exposed: Tensor  # whether the mean is above 0
    positive: Tensor  # the probability of not being in the lump at 0
    mean: Tensor  # of the rest
    variation: Tensor  # the rest's squared coefficient of variation, less a Poisson count's

    @classmethod
    def of(cls, scatter: Scatter, means: Tensor, added: Tensor) -> Self:
        constant, falling, hazard, slope = scatter.parameters
        mean = means.maximum(LEAST_MEAN)
        relative, positive = mean / scatter.typical, mean * 0 + 1
        if not scatter.whole:
            risk = (hazard + slope * relative.log()).exp()
            positive = risk.where(risk < 1e-8, 1 - (0 - risk).exp())
        variation = np.exp(constant) + np.exp(falling) * positive / relative + added / mean.square()
        return cls(scatter, means > 0, positive, mean / positive, variation)

    def variance(self) -> Tensor:
        variance = self.positive * self.mean.square() * (self.variation + (1 - self.positive))
        return (variance + self.mean if self.scatter.whole else variance).where(self.exposed, 0)

    def at(self, levels: list[float]) -> Tensor:
        """[row, level]."""
        if self.scatter.whole:
            return _count_quantiles(self.mean, self.variation, levels).where(self.exposed, 0)
        shares = 1 - (1 - np.array(levels)) / self.positive
        inside = (shares > 0) & self.exposed
        greatest_shape = np.exp(-self.scatter.parameters[0])
        standard = _gamma_quantiles(1 / self.variation, shares.where(inside, 0.5), greatest_shape)
        return (standard * self.variation * self.mean).where(inside, 0)


def _count_quantiles(mean: Tensor, variation: Tensor, levels: list[float]) -> Tensor:
    """Of a negative binomial distribution: how many counts have a CDF below each level."""
    size, odds = 1 / variation, variation * mean

    def add_counts(step: Tensor, first: Tensor, below: Tensor, quantiles: Tensor) -> list[Any]:
        """`first` is the log probability of the first of these counts."""
        counts = (step * _COUNTS_AT_ONCE).cast(float) + np.arange(_COUNTS_AT_ONCE)
        rises = ((counts + size) / (counts + 1) * (odds / (1 + odds))).log()
        cdf = below + (first + rises.op("CumSum", 1, exclusive=1)).exp().cumsum()
        passed = (cdf[:, None] < np.array(levels)[:, None]).cast(float).sum(keep=False)
        below = cdf[:, -1:]
        return [(below < max(levels)).any(), first + rises.sum(), below, quantiles + passed]

    start = 0 - size * (1 + odds).log(), mean * 0, mean * np.zeros(len(levels))
    _, below, quantiles = mean.graph.loop(_MAX_COUNT // _COUNTS_AT_ONCE, add_counts, *start)
    return quantiles.where(below >= levels, np.nan)


def _gamma_quantiles(shape: Tensor, shares: Tensor, greatest_shape: float) -> Tensor:
    """At a scale of 1, by Newton's method from below. The log CDF is concave in log x."""
    wanted = shares.log() + _log_gamma(shape + 1)
    divisors = (shape[:, None] + np.arange(1, 80 + 16 * np.sqrt(greatest_shape))).log()

    def improve(_: Tensor, log_x: Tensor) -> list[Any]:
        series = 1 + (log_x[:, :, None] - divisors).cumsum().exp().sum(keep=False)
        step = (wanted - shape * log_x + log_x.exp() - series.log()) * series / shape
        # A quantile that rounds to 0 needs no more steps.
        return [((step > _TOLERANCE) & (log_x > -700)).any(), log_x + step]

    return shape.graph.loop(_MAX_STEPS, improve, wanted / shape)[0].exp()


def _log_gamma(x: Tensor) -> Tensor:
    """By Stirling's series, at x + 10."""
    z = x + 10
    series = (1 - (1 - 2 / 7 / z.square()) / 30 / z.square()) / 12 / z
    stirling = (z - 0.5) * z.log() - z + np.log(2 * np.pi) / 2 + series
    return stirling - (x + np.arange(10)).log().sum()
