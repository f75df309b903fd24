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
    least = Differences.of((_in_sample(rivals) - _held_out(favoured)).mean(axis=1))
    most = Differences.of((_held_out(rivals) - _in_sample(favoured)).mean(axis=1))
    return PooledGain(
        mean=_gains(favoured, rivals).mean(),
        low=float(least.lower(alpha)),
        high=float(most.upper(alpha)),
        between_std=_between_std(favoured, rivals, alpha),
    )


def _gains(favoured: Array, rivals: Array) -> Array:
    """[case]"""
    return (_held_out(rivals) - _held_out(favoured)).mean(axis=0)


def _between_std(favoured: Array, rivals: Array, alpha: float) -> float:
    """Two halves of the replicates share no noise, so what their gains share is real.

    It is 0 unless that is shown to be anything.
    """
    replicates, cases, _ = rivals.shape
    if replicates < 4 or cases < 2:
        return np.nan
    gains = np.array([_gains(favoured[half::2], rivals[half::2]) for half in (0, 1)])
    centred = gains - gains.mean(axis=1, keepdims=True)
    shared = Differences.of(centred.prod(axis=0) * cases / (cases - 1))
    return float(np.sqrt(shared.mean)) if shared.lower(alpha) > 0 else 0.0


def _in_sample(errors: Array) -> Array:
    return errors[:, np.arange(errors.shape[1]), errors.mean(axis=0).argmin(axis=1)]


def _held_out(errors: Array) -> Array:
    if len(errors) == 1:
        return _in_sample(errors)
    chosen = (errors.sum(axis=0) - errors).argmin(axis=2)
    return np.take_along_axis(errors, chosen[..., None], axis=2)[..., 0]
