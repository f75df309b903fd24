"""A Gaussian process that knows where experiments have been run, and where none has.

Its kernel is a sum of one term for each axis and a Matérn 5/2 term of all axes together. On few
rows the kernel's scales are themselves uncertain, so they are drawn from their posterior.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from bdl_assets.core.arrays import Array
from bdl_assets.models.suggestions.places import Places

_CHAINS, _STEPS, _SAMPLED_ROWS = 12, 60, 150
# The medians of the log-normal priors, for a target with a variance of 1. The axes share the first
# three: the squared inverse lengths of categories and of numbers, and the additive terms' variance.
_OF_CATEGORIES, _OF_NUMBERS, _ADDITIVE, _JOINT, _NOISE = 1.5, 6.0, 0.4, 0.7, 0.02
_SPREAD, _NOISE_SPREAD = 1.2, 1.8  # of those priors' logarithms
_LEAST_NOISE = 1e-3  # well above the rounding of a kernel in float32
_VALUES_AT_ONCE = 1_000_000


def _kernels(scales: Array, a: Places, b: Places) -> Array:
    """[chain, row of a, row of b], for scales [chain, scale]."""
    return _Pairs.of(a, b).kernels(scales)


@dataclass(frozen=True)
class _Pairs:
    squared: Array  # [axis, row, row]
    additive: Array

    @classmethod
    def of(cls, a: Places, b: Places) -> Self:
        squared = a.squared_distances(b)
        return cls(
            squared, np.where(a.is_category[:, None, None], 1 - squared, np.exp(-3 * squared))
        )

    def kernels(self, scales: Array) -> Array:
        scales, axes = scales.astype(np.float32), len(self.squared)
        r = np.sqrt(5 * np.tensordot(scales[:, :axes], self.squared, 1))
        joint = scales[:, -2, None, None] * (1 + r + r * r / 3) * np.exp(-r)
        return 1 + joint + np.tensordot(scales[:, axes:-2], self.additive, 1)  # 1 is the mean's


def _factors(kernels: Array, noises: Array) -> list[Array]:
    return [
        np.linalg.cholesky(kernel + np.diag(noise + _LEAST_NOISE))
        for kernel, noise in zip(kernels, noises, strict=True)
    ]


def _drawn_scales(places: Places, y: Array, noise: Array, random: np.random.Generator) -> Array:
    """The ends of short chains of preconditioned Crank–Nicolson steps, [chain, scale]."""
    axes, pairs = len(places.is_category), _Pairs.of(places, places)
    lengths = np.where(places.is_category, _OF_CATEGORIES, _OF_NUMBERS) / axes
    medians = np.r_[lengths, np.full(axes, _ADDITIVE / axes), _JOINT, _NOISE]
    spreads = np.r_[np.full(2 * axes + 1, _SPREAD), _NOISE_SPREAD]

    def evidences(states: Array) -> Array:
        scales = medians * np.exp(spreads * states)
        return np.array(
            [
                -np.square(lapack.dtrtrs(factor, y, lower=True)[0]).sum() / 2
                - np.log(factor.diagonal()).sum()
                for factor in _factors(pairs.kernels(scales), scales[:, -1:] + noise)
            ]
        )

    states, steps = random.normal(0, 0.5, (_CHAINS, len(medians))), np.full((_CHAINS, 1), 0.4)
    if y.any():
        logs = evidences(states)
        for _ in range(_STEPS):
            proposed = np.sqrt(1 - steps**2) * states + steps * random.normal(size=states.shape)
            moves = np.log(random.random(_CHAINS)) < (found := evidences(proposed)) - logs
            states[moves], logs[moves] = proposed[moves], found[moves]
            steps = (steps * np.exp(0.3 * (moves[:, None] - 0.3))).clip(0.05, 0.9)
    return medians * np.exp(spreads * states)


@dataclass(frozen=True)
class Process:
    """The posterior with the moments of the chains' mixture."""

    places: Places
    y: Array
    scales: Array  # [chain, scale]
    inverse_factors: Array  # [chain, row, row]
    scatter: float

    @classmethod
    def fit(
        cls, places: Places, y: Array, repeats: Array, scatter: float, random: np.random.Generator
    ) -> Self:
        """Each y is the mean of so many `repeats`, whose variance about it is `scatter`."""
        noise, some = scatter / repeats, random.permutation(len(y))[:_SAMPLED_ROWS]
        scales = _drawn_scales(places[some], y[some], noise[some], random)
        factors = _factors(_kernels(scales, places, places), scales[:, -1:] + noise)
        return cls(places, y, scales, np.linalg.inv(factors), scatter)

    @property
    def held_out_means(self) -> Array:
        """Each row's, as the other rows predict it."""
        weights = (self._whitened_y[:, None] @ self.inverse_factors)[:, 0]
        return self.y - (weights / np.square(self.inverse_factors).sum(axis=1)).mean(axis=0)

    def moments(self, places: Places) -> tuple[Array, Array]:
        """The mean and the variance of each row's result, noise included."""
        prior = 1 + self.scales[:, len(places.is_category) : -1].sum(axis=1, keepdims=True)
        size = len(self.y) * max(_CHAINS, len(places.is_category))
        step, means, variances = _VALUES_AT_ONCE // (size + 1) + 100, [], []
        for start in range(0, len(places), step):
            by_chain, explained = self._conditioned(places[start : start + step])
            means.append(by_chain.mean(axis=0))
            left = (prior - np.square(explained).sum(axis=1)).clip(0)
            variances.append(left.mean(axis=0) + by_chain.var(axis=0))
        return np.concatenate(means), np.concatenate(variances) + self.noise

    def covariance(self, places: Places) -> Array:
        """That of the rows' expected results, and so without the noise."""
        by_chain, explained = self._conditioned(places)
        centred, explained = by_chain - by_chain.mean(axis=0), np.concatenate(explained)
        pairs = _Pairs.of(places, places)
        prior = sum(pairs.kernels(each[None])[0].astype(float) for each in self.scales)
        total = prior - explained.T @ explained + centred.T @ centred
        return total / _CHAINS

    def _conditioned(self, places: Places) -> tuple[Array, Array]:
        """The means, [chain, row], and the whitened covariances, [chain, result, row]."""
        explained = self.inverse_factors @ _kernels(self.scales, self.places, places)
        return (self._whitened_y[:, None] @ explained)[:, 0], explained

    @property
    def _whitened_y(self) -> Array:
        return self.inverse_factors @ self.y

    @property
    def noise(self) -> float:
        return self.scales[:, -1].mean() + self.scatter + _LEAST_NOISE
