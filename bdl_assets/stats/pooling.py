"""One estimate of a gain over many cases, each of which has its own best value on an axis."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import Differences


@dataclass(frozen=True)
class PooledGain:
    """The mean over cases of (the least of the rivals − the least of the favoured)."""

    mean: float
    low: float
    high: float
    between_std: float  # of the cases' own gains, less what noise explains


def pooled_gain(favoured: Array, rivals: Array, alpha: float) -> PooledGain:
    """Both are log errors, [replicate, case, position]. Each bound has the error rate `alpha`.

    The least of several noisy means is too low, and the value that other replicates choose is too
    high. So the estimate takes the second kind on both sides, where their biases oppose, and each
    bound takes on each side the kind that makes it more cautious. Cases may share their functions
    and points, so only replicates count as independent.
    """
    gains = _held_out(rivals) - _held_out(favoured)  # [replicate, case]
    least = Differences.of((_in_sample(rivals) - _held_out(favoured)).mean(axis=1))
    most = Differences.of((_held_out(rivals) - _in_sample(favoured)).mean(axis=1))
    replicates, cases = gains.shape
    between = np.nan
    if replicates > 1 and cases > 1:
        noise = (gains - gains.mean(axis=1, keepdims=True)).var(axis=0, ddof=1).sum() / (cases - 1)
        between = np.sqrt(max(gains.mean(axis=0).var(ddof=1) - noise / replicates, 0))
    return PooledGain(gains.mean(), float(least.lower(alpha)), float(most.upper(alpha)), between)


def _in_sample(errors: Array) -> Array:
    return errors[:, np.arange(errors.shape[1]), errors.mean(axis=0).argmin(axis=1)]


def _held_out(errors: Array) -> Array:
    if len(errors) == 1:
        return _in_sample(errors)
    chosen = (errors.sum(axis=0) - errors).argmin(axis=2)
    return np.take_along_axis(errors, chosen[..., None], axis=2)[..., 0]
