"""How much each input matters, by the lengths of a Gaussian process.

On few rows a network cannot find an interaction of a few inputs among many. The process's evidence
often can, since it prefers a long length for every input that it does not need.
"""

import numpy as np
from scipy.linalg import lapack

from bdl_assets.core.arrays import Array

MAX_ROWS = 320
_STEPS, _RATE = 25, 0.3
_SPARSITY = 5.0  # the slope of the prior on each inverse length
_NEGLIGIBLE = 0.2  # as a share of the greatest inverse length


def importances(x: Array, y: Array) -> Array:
    """The inverse lengths of an RBF kernel on features x, relative to the greatest, or else 0.

    A weak interaction hides behind a strong one, so a second process searches the first one's
    leave-one-out errors, and a third starts from the inputs that either has found.
    """
    x, y = (1.5 * x).astype("f4"), _standardised(y)
    start = np.r_[np.full(x.shape[1], np.log(2 / x.shape[1] ** 0.5)), 0, np.log(0.3)]
    logs = _climbed(start, x, y)
    strong = _without_negligible(np.exp(logs[:-2]))
    inverse = _inverse(
        _kernel(x * strong.astype("f4"), np.exp(logs[-2])), max(np.exp(logs[-1]), 0.1)
    )
    weak = np.exp(_climbed(start, x, _standardised(inverse @ y / inverse.diagonal()))[:-2])
    both = np.r_[np.log(np.maximum(strong, 0.6 * weak).clip(0.02)), logs[-2], np.log(0.05)]
    scales = _without_negligible(np.exp(_climbed(both, x, y)[:-2]), 0.1)
    return scales / scales.max()


def _standardised(y: Array) -> Array:
    return ((y - y.mean()) / (y.std() or 1)).astype("f4")


def _without_negligible(scales: Array, share: float = _NEGLIGIBLE) -> Array:
    return scales * (scales > share * scales.max())


def _kernel(z: Array, variance: float) -> Array:
    halves = np.square(z).sum(axis=1) / 2
    return float(variance) * np.exp((z @ z.T - halves - halves[:, None]).clip(-30, 0))


def _inverse(kernel: Array, noise: float) -> Array:
    factor, _ = lapack.spotrf(kernel + float(noise) * np.eye(len(kernel), dtype="f4"), lower=True)
    inverse, _ = lapack.spotri(factor, lower=True)
    return inverse + np.tril(inverse, -1).T


def _climbed(logs: Array, x: Array, y: Array) -> Array:
    """By Adam, which here leaves a parameter with hardly any gradient where it is."""
    momentum, energy = np.zeros_like(logs), np.zeros_like(logs)
    for step in range(1, _STEPS + 1):
        gradient = _gradient(logs, x, y)
        momentum, energy = 0.7 * momentum + 0.3 * gradient, 0.9 * energy + 0.1 * gradient**2
        size = np.sqrt(energy / (1 - 0.9**step)) + 0.3
        logs = (logs + _RATE * momentum / (1 - 0.7**step) / size).clip(-6, 2)
    return logs


def _gradient(logs: Array, x: Array, y: Array) -> Array:
    """That of the log evidence, in the logarithms of the inverse lengths and the two variances."""
    scales, (signal, noise) = np.exp(logs[:-2]), np.exp(logs[-2:]).tolist()
    z = x * scales.astype("f4")
    kernel = _kernel(z, signal)
    inverse = _inverse(kernel, noise)
    alpha = inverse @ y
    weights = (np.outer(alpha, alpha) - inverse) * kernel
    by_input = ((weights @ z) * z).sum(axis=0) - weights.sum(axis=1) @ np.square(z)
    of_noise = noise * (alpha @ alpha - np.trace(inverse)) / 2
    return np.nan_to_num(np.r_[by_input - _SPARSITY * scales, weights.sum() / 2, of_noise])
