"""Racing for the cheapest candidate that is tied with the best (after Maron and Moore 1994).

Candidates are in order of cost. Log errors are [replicate, candidate], and each candidate has only
the first few replicates; the rest is NaN.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bdl_assets.core.arrays import Array

FIRST_ROUND = 2  # replicates
_GROWTH = 1.5
_PRIOR_DEGREES = 4  # of freedom, that the typical variance counts for
_NEARLY_BEST = 0.2  # of the margin
_LEAST_LEAD = 0.85  # of the margin; a smaller lead over the favourite never keeps a rival in
_CAUTION = 1.5  # the whole grid's bound is the worst of many, so it is wider than any one suggests


class Race:
    def __init__(
        self, replicates: int, candidates: int, alpha: float, margin: float, overlap: float = 0.0
    ) -> None:
        self._replicates, self._settings = replicates, (alpha, margin, overlap)
        self.counts = np.full(candidates, min(FIRST_ROUND, replicates))  # that each is to have
        self.is_over = False

    def advance(self, errors: Array, spared: Array | bool = False) -> None:
        """Takes the errors of a round, and sets the counts of the next. It reads no others.

        A candidate comes back if the one that put it out is no longer the favourite. Those
        that are `spared` go on whatever their errors.
        """
        known = np.where(np.arange(self._replicates)[:, None] < self.counts, errors, np.nan)
        running = Standings(known, *self._settings).in_contention | spared
        self.is_over = bool((self.counts[running] == self._replicates).all())
        self.counts[running] = np.minimum(np.ceil(self.counts[running] * _GROWTH), self._replicates)


@dataclass(frozen=True)
class Standings:
    """What is known so far. Every pair of candidates must share a replicate."""

    errors: Array
    alpha: float
    margin: float
    overlap: float = 0.0

    @cached_property
    def favourite(self) -> int:
        """The cheapest that all its replicates are expected to show as tied, or else the best."""
        excess = self._mean + _CAUTION * self._final_half_width
        expected = np.flatnonzero(excess.max(axis=1) < math.log1p(self.margin))
        return int(expected[0] if len(expected) else self._mean.max(axis=1).argmin())

    @cached_property
    def upper(self) -> Array:
        """[candidate, rival]: a bound on its excess over the rival, in the replicates of both."""
        return self._mean + self._half_width

    @cached_property
    def in_contention(self) -> Array:
        """The favourite, one near the best, cheaper ones that may tie, and any that may beat it."""
        margin, position = math.log1p(self.margin), np.arange(len(self._mean))
        may_tie = (self._mean - self._half_width + self._final_half_width).max(axis=1) < margin
        # A lead of nearly the margin would not be shown to be a tie, even with all replicates.
        harmless = np.maximum(
            margin - self._final_half_width[self.favourite] / 2, _LEAST_LEAD * margin
        )
        may_beat = self.upper[self.favourite] >= harmless
        # Without a yardstick, a favourite that began with luck would never be found out.
        excess = self._mean.max(axis=1)
        yardstick = int(np.argmax(excess <= excess.min() + _NEARLY_BEST * margin))
        chosen = np.isin(position, [self.favourite, yardstick])
        return chosen | (position < self.favourite) & may_tie | may_beat

    @cached_property
    def _shared(self) -> Array:
        has = np.isfinite(self.errors).astype(float)
        return has.T @ has

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The mean and the variance of each pair's differences."""
        has, values = np.isfinite(self.errors).astype(float), np.nan_to_num(self.errors)
        sums, squares = values.T @ has, np.square(values).T @ has
        mean = (sums - sums.T) / self._shared
        about_zero = squares + squares.T - 2 * values.T @ values
        scatter = np.maximum(about_zero - self._shared * np.square(mean), 0)
        # Two replicates say little of one pair's variance, so it borrows from the leading pairs'.
        excess = mean.max(axis=1)
        leading = np.flatnonzero(excess <= max(math.log1p(self.margin), np.sort(excess)[:3][-1]))
        pairs = np.ix_(leading, leading)
        degrees = (self._shared[pairs] - 1) * (leading[:, None] != leading)
        typical = scatter[pairs].sum() / degrees.sum() if degrees.any() else 1.0
        variance = (scatter + _PRIOR_DEGREES * typical) / (self._shared - 1 + _PRIOR_DEGREES)
        return mean, variance * ~np.eye(len(mean), dtype=bool)

    @property
    def _mean(self) -> Array:
        return self._moments[0]

    @cached_property
    def _half_width(self) -> Array:
        quantile = stdtrit(self._shared - 1 + _PRIOR_DEGREES, 1 - self.alpha)
        return quantile * np.sqrt(self._moments[1] * (1 / self._shared + self.overlap))

    @cached_property
    def _final_half_width(self) -> Array:
        """That of `ties.excess_bounds`, were the whole grid to be run."""
        replicates, candidates = self.errors.shape
        quantile = stdtrit(replicates - 1, 1 - self.alpha / max(candidates - 1, 1))
        return quantile * np.sqrt(self._moments[1] * (1 / replicates + self.overlap))
