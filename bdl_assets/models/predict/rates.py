"""The distribution of a count or an amount whose mean is a rate times an exposure.

The networks give only the mean. How the target scatters about it is fitted to held-out rows.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # which loads `optimize` and `stats` only when they are used
from scipy.special import expit

from bdl_assets.core.arrays import Array

LEAST_MEAN = 1e-100  # stands for 0 in the formulas


@dataclass(frozen=True)
class Scatter:
    """A count is negative binomial. An amount is 0, or else gamma distributed.

    Models save these fields.
    """

    whole: bool
    factor: float  # on the means, so that they add up to the held-out total
    typical: float  # the mean of the targets
    # The logarithms of two parts of the squared coefficient of variation, one constant and one
    # that falls with the mean. For an amount, then the log hazard of being above 0, and its slope.
    parameters: Array

    @classmethod
    def fit(cls, means: Array, y: Array, masses: Array) -> Self:
        means, y, masses = (each[means > 0] for each in (means, y, masses))
        factor = (masses @ y + 1e-300) / (masses @ means + 1e-300)
        start = cls(
            not (y % 1).any(), float(factor), float(means.mean()) if len(y) else 1, np.zeros(4)
        )

        def loss(parameters: Array) -> float:
            densities = replace(start, parameters=parameters)(means).log_density(y)
            return -masses @ densities.clip(-700) / max(masses.sum(), 1)

        # Whole amounts of money are told from counts by which of the two fits better.
        fits = []
        for whole in {start.whole, False}:
            start = replace(start, whole=whole)
            found = scipy.optimize.minimize(
                loss, [-1, -1, 0, 0.5], bounds=[(-12, 8)] * 3 + [(0, 1)]
            )
            fits.append((found.fun, replace(start, parameters=found.x)))
            if whole and y.max(initial=0) < 1000:
                return fits[-1][1]
        return min(fits, key=lambda each: each[0])[1]

    def __call__(self, means: Array) -> "Exposed":
        return Exposed(self.factor * means, self, np.zeros(len(means)))


@dataclass(frozen=True)
class Exposed:
    """A distribution for each row, with the methods of `Quantiles`."""

    mean: Array
    scatter: Scatter
    added: Array  # variance, where the mean itself is in doubt

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, mean=self.mean[rows], added=self.added[rows])

    def __setitem__(self, rows: Array, others: Self) -> None:
        self.mean[rows], self.added[rows] = others.mean, others.added

    def _parts(self) -> tuple[Array, Any]:
        """The probability of a lump at 0, and the distribution of the rest, as columns."""
        mean, scatter = np.maximum(self.mean, LEAST_MEAN)[:, None], self.scatter
        constant, falling, hazard, slope = scatter.parameters
        relative, doubt = mean / scatter.typical, self.added[:, None] / np.square(mean)
        if scatter.whole:
            size = 1 / (np.exp(constant) + np.exp(falling) / relative + doubt)
            return np.zeros_like(mean), scipy.stats.nbinom(size, size / (size + mean))
        positive = -np.expm1(-np.exp(hazard) * relative**slope)
        variation = np.exp(constant) + np.exp(falling) * positive / relative + doubt
        return 1 - positive, scipy.stats.gamma(1 / variation, scale=variation * mean / positive)

    @property
    def std(self) -> Array:
        lump, rest = self._parts()
        variance = (1 - lump) * (rest.var() + lump * np.square(rest.mean()))
        return np.where(self.mean > 0, np.sqrt(variance[:, 0]), 0)

    def at(self, levels: Array) -> Array:
        lump, rest = self._parts()
        inside = (levels > lump) & (self.mean[:, None] > 0)
        shares = np.where(inside, (levels - lump) / (1 - lump).clip(1e-300), 0.5)
        return np.where(inside, rest.ppf(shares.clip(max=1 - 1e-15)), 0)

    def at_logits(self, logits: Array) -> Array:
        return self.at(expit(logits))

    def interval(self, level: float) -> Array:
        return self.at(np.array([1 - level, 1 + level]) / 2).T

    def cdf(self, y: Array) -> Array:
        lump, rest = self._parts()
        return np.where(y < 0, 0, (lump + (1 - lump) * rest.cdf(y[:, None]))[:, 0])

    @np.errstate(divide="ignore", invalid="ignore")
    def log_density(self, y: Array) -> Array:
        (lump, rest), y = self._parts(), y[:, None]
        if self.scatter.whole:
            return rest.logpmf(y)[:, 0]
        return np.where(y == 0, np.log(lump), np.log1p(-lump) + rest.logpdf(y))[:, 0]
