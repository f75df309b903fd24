"""Finding the values that lie beyond a gap, and among those the ones that stand alone."""

import numpy as np

from bdl_assets.core.arrays import Array

# In a Pareto tail, the logarithm of the gap below the farthest value is exponential, with the Hill
# estimate as its mean. It exceeds this many times that in one column of 400.
_HILL_FACTOR = 6
_MAX_SHARE, _TAIL_SHARE, _LEAST_TAIL = 0.05, 0.1, 8
_RESEMBLANCE = 3  # the ratio of distances from the median within which two far values are alike


def far_values(values: Array, least_gap: float = 5) -> Array:
    """Marks the few values beyond a gap that the tail of the others cannot explain.

    The gap is a ratio of distances from the median.
    """
    if np.isnan(values).all():
        return np.zeros(len(values), bool)
    distances = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    logs = np.log(np.sort(distances[distances > 0])[::-1])
    most = max(1, int(_MAX_SHARE * len(values)))
    tail = max(_LEAST_TAIL, int(_TAIL_SHARE * len(logs)))
    gaps = -np.diff(logs[: max(0, min(most + 1, len(logs) - tail))])
    for last in np.flatnonzero(gaps > np.log(least_gap))[::-1]:
        others = logs[last + 1 :]
        hill = others[: tail - 1].mean() - others[tail - 1]
        if gaps[last] > _HILL_FACTOR * hill:
            return distances > np.exp((logs[last] + others[0]) / 2)
    return np.zeros(len(values), bool)


def lone_values(values: Array, least_gap: float = 5) -> Array:
    """Marks the far values that no other on their side resembles, as a mistyped cell."""
    lone = far_values(values, least_gap)
    if lone.any():
        offsets = values - np.nanmedian(values)
        for side in (offsets > 0, offsets < 0):
            if len(far := np.flatnonzero(lone & side)) > 1:
                far = far[np.argsort(np.abs(offsets[far]))]
                alike = np.diff(np.log(np.abs(offsets[far]))) < np.log(_RESEMBLANCE)
                lone[far] = ~(np.r_[alike, False] | np.r_[False, alike])
    return lone
