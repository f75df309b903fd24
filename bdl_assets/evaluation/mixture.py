"""Scores of the draws themselves: their equal mixture, each draw with its own noise, unscaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from bdl_assets.core.arrays import Array

_LEAST_NOISE = 1e-30
_NEGLIGIBLE = -60.0  # in logarithms; the exponential of much less is slow, and adds nothing


class Density(Protocol):
    """A predictive distribution's negative log likelihoods, each [fit] and for one point."""

    def marginal_nll(self, size: int) -> Array: ...

    def joint_nll(self, size: int) -> Array: ...


def nearby_pairs(x: Array) -> Array:
    """Indices [2, pair] of neighbours among the points [point, input]. An odd one is left out."""
    if x.shape[1] == 1:
        order = np.argsort(x[:, 0])
    else:
        from scipy.spatial import KDTree  # slow to import

        order = KDTree(x, leafsize=2).indices  # in which each leaf's points stand together
    return order[: len(order) // 2 * 2].reshape(-1, 2).T


@dataclass(frozen=True)
class Mixtures:
    """The mixture of the first draws, for each of the ascending sizes."""

    draws: Array  # [fit, draw, point]
    noise: Array  # variances that broadcast against the draws
    x: Array  # [fit, point, input]
    y: Array  # [fit, point]
    sizes: Sequence[int]

    def marginal_nll(self, size: int) -> Array:
        return self._marginal[size]

    def joint_nll(self, size: int) -> Array:
        return self._joint[size] / 2

    @cached_property
    def _log_densities(self) -> Array:
        noise = np.maximum(self.noise, _LEAST_NOISE).astype(np.float32)
        values = np.square((self.y[:, None] - self.draws).astype(np.float32))
        values *= -0.5 / noise
        values -= np.log(2 * math.pi * noise) / 2
        return values

    @cached_property
    def _marginal(self) -> dict[int, Array]:
        return self._nll_by_size(self._log_densities)

    @cached_property
    def _joint(self) -> dict[int, Array]:
        """One draw must explain both points of a pair (Osband et al. 2022)."""
        by_fit = zip(self._log_densities, map(nearby_pairs, self.x), strict=True)
        pairs = [each.take(first, 1) + each.take(second, 1) for each, (first, second) in by_fit]
        return self._nll_by_size(np.stack(pairs))

    def _nll_by_size(self, log_densities: Array) -> dict[int, Array]:
        top, total = log_densities[:, 0], np.zeros_like(log_densities[:, 0])
        found = {}
        for start, size in pairwise([0, *self.sizes]):
            added = log_densities[:, start:size]
            earlier, top = top, np.maximum(top, added.max(axis=1))
            total *= np.exp(np.maximum(earlier - top, _NEGLIGIBLE))
            total += np.exp(np.maximum(added - top[:, None], _NEGLIGIBLE)).sum(axis=1)
            summed = (top + np.log(total)).sum(axis=-1, dtype=float)
            found[size] = math.log(size) - summed / top.shape[-1]  # one point has no pair: NaN
        return found
