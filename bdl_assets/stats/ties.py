"""Which candidates are shown to be close to the best, when the best is itself chosen from them."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import Differences


def mean_excess(errors: Array) -> Array:
    """Each candidate's mean excess over the one that did best, paired by replicate."""
    return (errors - errors[:, [errors.mean(axis=0).argmin()]]).mean(axis=0)


def excess_bounds(errors: Array, alpha: float, overlap: float = 0.0) -> Array:
    """Upper bounds on each candidate's excess over the truly best one, that hold all at once.

    `errors` is [replicate, candidate]. These are comparisons with the best (Edwards and Hsu 1983):
    bound every candidate against the true best, at α/(k − 1). That one is unknown, so take the
    worst bound against any that is not shown to be beaten. One replicate gives the excess itself.
    """
    replicates, candidates = errors.shape
    means = errors.mean(axis=0)
    if replicates == 1 or candidates == 1:
        return means - means.min()
    bounds = np.zeros(candidates)
    for rival in range(candidates):
        against = Differences.of(errors - errors[:, [rival]], overlap)
        upper = against.upper(alpha / (candidates - 1))
        if (upper >= 0).all():
            bounds = np.maximum(bounds, upper)
    return bounds


def ties(errors: Array, bounds: Array, margin: float) -> Array:
    """The log errors' best counts as tied whatever its bound, since something must be chosen."""
    means = errors.mean(axis=0)
    return (bounds < np.log1p(margin)) | (means == means.min())
