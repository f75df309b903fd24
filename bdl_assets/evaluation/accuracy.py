"""Metrics of the mean prediction: Ensemble -> [fit]. Equations are those of Harilal et al."""

import math

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.ensemble import Ensemble, Moments


def l1(ensemble: Ensemble) -> Array:
    return np.abs(ensemble.residual).mean(axis=-1)


def l2(ensemble: Ensemble) -> Array:
    """Eq 4, with the root that its text describes."""
    return np.sqrt(np.square(ensemble.residual).mean(axis=-1))


def signal_l1(ensemble: Ensemble) -> Array:
    return np.abs(ensemble.signal - ensemble.mean).mean(axis=-1)


def bd(ensemble: Ensemble) -> Array:
    """Eq 5 with the residual y − ŷ, which makes it 0 for a perfect model."""
    return moment_distance(ensemble.noise_moments, ensemble.residual_moments)


def bd_literal(ensemble: Ensemble) -> Array:
    """Eq 5 with the paper's residual ŷ − y."""
    mean, variance = ensemble.residual_moments
    return moment_distance(ensemble.noise_moments, Moments(-mean, variance))


def bd_shape(ensemble: Ensemble) -> Array:
    return density_distance(ensemble.true_noise, ensemble.residual)


def member_mse(ensemble: Ensemble) -> Array:
    """The first term of Eq 7. A draw's squared error is, on average, the mean's plus the spread."""
    return (np.square(ensemble.residual) + ensemble.spread).mean(axis=-1)


def ambiguity(ensemble: Ensemble) -> Array:
    """The second term of Eq 7: the members' disagreement with their average."""
    return ensemble.spread.mean(axis=-1)


def moment_distance(first: Moments, second: Moments) -> Array:
    """Eq 5: the Bhattacharyya distance between Gaussians with the moments of two samples."""
    a, b, shift = first.variance, second.variance, first.mean - second.mean
    # The logarithm of (a/b + b/a + 2)/4, written so that it keeps its digits when a is near b.
    return np.log1p(np.square(a - b) / (4 * a * b)) / 4 + np.square(shift) / (a + b) / 4


def density_distance(first: Array, second: Array) -> Array:
    """The Bhattacharyya distance −log Σ √(p q) between two samples' histograms; at most log n.

    The 2√n bins hold equal shares of the pooled points.
    """
    n = first.shape[-1]
    bins = math.ceil(2 * math.sqrt(n))
    first, second = np.sort(first), np.sort(second)
    pooled = np.sort(np.concatenate([first, second], axis=-1))
    # Edges at even ranks keep matching values in one bin if the samples differ only by rounding.
    edges = pooled[:, 2 * (np.arange(1, bins) * n // bins)]
    a, b = (np.diff(_below(each, edges), prepend=0, append=n) for each in (first, second))
    return np.log(n / np.maximum(np.sqrt(a * b).sum(axis=-1), 1))


def _below(ascending: Array, edges: Array) -> Array:
    """`searchsorted` for all fits at once, by bisection."""
    fits, n = ascending.shape
    starts, counts = n * np.arange(fits)[:, None], np.zeros(edges.shape, np.int64)
    for power in reversed(range(n.bit_length())):
        more = np.minimum(counts + 2**power, n)
        counts = np.where(ascending.take(starts + more - 1) < edges, more, counts)
    return counts
