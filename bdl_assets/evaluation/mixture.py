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
_DRAWS_AT_ONCE = 5  # which stay in the cache
_NEGLIGIBLE = -60.0  # in logarithms; the exponential of much less is slow, and adds nothing


class Density(Protocol):
    """A predictive distribution's negative log likelihoods, each [fit] and for one point."""

    def marginal_nll(self, size: int) -> Array: ...

    def joint_nll(self, size: int) -> Array: ...


def nearby_pairs(x: Array) -> Array:
    """Indices [2, fit, pair] of neighbours among [fit, point, input]. An odd one is left out."""
    if x.shape[2] == 1:
        order = np.argsort(x[..., 0])
    else:
        from scipy.spatial import KDTree  # slow to import

        order = np.stack([KDTree(each, leafsize=2).indices for each in x])  # leaf after leaf
    return np.stack([order[:, 0:-1:2], order[:, 1::2]])


@dataclass(frozen=True)
class Mixtures:
    """The mixture of the first draws, for each of the ascending sizes."""

    draws: Array  # [fit, draw, point]
    noise: Array  # variances that broadcast against the draws
    x: Array  # [fit, point, input]
    y: Array  # [fit, point]
    sizes: Sequence[int]

    def marginal_nll(self, size: int) -> Array:
        return self._nlls[0][size]

    def joint_nll(self, size: int) -> Array:
        return self._nlls[1][size] / 2

    @cached_property
    def _nlls(self) -> list[dict[int, Array]]:
        """Of single points, and of pairs, which one draw must explain both (Osband et al. 2022)."""
        fits, _, points = self.draws.shape
        variance = np.maximum(self.noise, _LEAST_NOISE).astype(np.float32)
        factor, offset = (
            np.broadcast_to(each, self.draws.shape)
            for each in (-0.5 / variance, np.log(2 * math.pi * variance) / 2)
        )
        pairs = nearby_pairs(self.x) + points * np.arange(fits)[:, None]
        single, joint = _LogSums(), _LogSums()
        for start, size in pairwise([0, *self.sizes]):
            for first in range(start, size, _DRAWS_AT_ONCE):
                draws = slice(first, min(first + _DRAWS_AT_ONCE, size))
                logs = np.empty((draws.stop - first, fits, points), np.float32)
                by_fit = logs.swapaxes(0, 1)
                np.subtract(self.y[:, None], self.draws[:, draws], out=by_fit, casting="same_kind")
                np.square(logs, out=logs)
                by_fit *= factor[:, draws]
                by_fit -= offset[:, draws]
                flat = logs.reshape(len(logs), -1)
                joint.add(flat.take(pairs[0], axis=1) + flat.take(pairs[1], axis=1))
                single.add(logs)
            single.record(size)
            joint.record(size)
        return [single.nll_by_size, joint.nll_by_size]


class _LogSums:
    """Sums of exponentials over the draws, each kept relative to its largest term."""

    def __init__(self) -> None:
        self._top, self._total = np.full(1, -np.inf, np.float32), np.zeros(1, np.float32)
        self.nll_by_size: dict[int, Array] = {}

    def add(self, logs: Array) -> None:
        """It overwrites the logs, [draw, fit, point]."""
        top = np.maximum(self._top, logs.max(axis=0))
        total = self._total * np.exp(np.maximum(self._top - top, _NEGLIGIBLE))
        logs -= top
        np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs)
        self._top, self._total = top, total + logs.sum(axis=0)

    def record(self, size: int) -> None:
        summed = (self._top + np.log(self._total)).sum(axis=-1, dtype=float)
        # One point has no pair, and gives NaN.
        self.nll_by_size[size] = math.log(size) - summed / self._top.shape[-1]
