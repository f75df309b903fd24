"""What a model may keep of a column, so that it holds no value that is one row's own.

The method is microaggregation: neighbouring values are known only by the mean of their group.
"""

from typing import TypeGuard

import numpy as np

from bdl_assets.core.arrays import Array

LEAST_ROWS = 5  # that stand behind every number that is kept
_STEPS_TO_AN_END, _STEPS_IN_A_GROUP = 25, 10  # of rounding, at the least


def smoothed(values: Array) -> Array:
    """The known values in order, as a curve that tells only of groups of rows.

    A value that enough rows share stays, and so do 0 and 1. The others are averaged in groups of
    neighbours, and the curve runs straight from one group's mean to the next. Its two ends are
    rounded outwards.
    """
    values = np.sort(values[~np.isnan(values)]).astype(float)
    if not len(values):
        return values
    _, distinct, counts = np.unique(values, return_inverse=True, return_counts=True)
    stays = (counts[distinct] >= LEAST_ROWS) | (values == 0) | (values == 1)
    knots = [(np.flatnonzero(stays), values[stays])]
    # A group never reaches across a value that stays, or its mean would not lie in order.
    stretches = np.flatnonzero(np.diff(stays, prepend=True, append=True)).reshape(-1, 2)
    for start, stop in stretches[np.diff(stretches)[:, 0] >= LEAST_ROWS]:
        knots.append(_group_means(values, start, stop))
    for end, outwards in ((0, -1), (len(values) - 1, 1)):
        if not stays[end]:
            rounded = _rounded_outwards(values[end], np.median(values), outwards)
            knots.append((np.array([end]), np.array([rounded])))
    ranks, heights = map(np.concatenate, zip(*knots, strict=True))
    order = np.argsort(ranks, kind="stable")
    return np.interp(np.arange(len(values)), ranks[order], heights[order])


def smoothed_in_place(values: Array) -> Array:
    """Each value replaced by the smoothed curve at its rank."""
    curve, result = smoothed(values), np.full(len(values), np.nan)
    result[np.argsort(values, kind="stable")[: len(curve)]] = curve
    return result


def shared_weights(values: Array, weights: Array) -> Array:
    """Rows whose value few others have get the mean weight of a group of such neighbours.

    A heavy row then draws a summary toward its group, and not toward its own value.
    """
    _, distinct, counts = np.unique(values, return_inverse=True, return_counts=True)
    rare = np.flatnonzero((counts[distinct] < LEAST_ROWS) & ~np.isnan(values))
    rare, shared = rare[np.argsort(values[rare], kind="stable")], weights.astype(float)
    groups = np.arange(len(rare)) * max(1, len(rare) // LEAST_ROWS) // max(1, len(rare))
    shared[rare] = (np.bincount(groups, weights[rare]) / np.bincount(groups))[groups]
    return shared


def evenly_by_weight(weights: Array, count: int) -> Array:
    """So many indices in order, each as often as its weight asks."""
    middles = (np.arange(count) + 0.5) / count
    return np.searchsorted(weights.cumsum()[:-1] / weights.sum(), middles, side="right")


def weighted_curve(values: Array, weights: Array, count: int) -> Array:
    """So many quantiles of the smoothed curve, where a weight of k acts as k copies."""
    curve = smoothed(values)
    order = np.argsort(values, kind="stable")[: len(curve)]
    return curve[evenly_by_weight(shared_weights(values, weights)[order], count)]


def are_uneven(weights: Array | None) -> TypeGuard[Array]:
    return weights is not None and bool(np.ptp(weights))


def _group_means(values: Array, start: int, stop: int) -> tuple[Array, Array]:
    """The middle rank and the mean of each group of the values in this stretch.

    The means are rounded, or two groupings that differ by one row would give that row away.
    """
    edges = np.linspace(start, stop, (stop - start) // LEAST_ROWS + 1).round().astype(int)
    firsts, lasts = edges[:-1], edges[1:] - 1
    means = np.add.reduceat(values[:stop], firsts) / np.diff(edges)
    steps = _round_step((values[lasts] - values[firsts]) / _STEPS_IN_A_GROUP)
    return (firsts + lasts) / 2, ((means / steps).round() * steps).clip(
        values[firsts], values[lasts]
    )


def _rounded_outwards(end: float, median: float, outwards: int) -> float:
    step = _round_step(np.array(abs(end - median) or 10 * abs(end)) / _STEPS_TO_AN_END)
    rounded = float(f"{np.ceil(outwards * end / step) * step:.15g}")
    return outwards * max(rounded, outwards * end)


def _round_step(widest: Array) -> Array:
    """The greatest of 1, 2 or 5 times a power of ten that is no wider."""
    widest = widest.clip(1e-300)
    power = 10 ** np.floor(np.log10(widest))
    return power * np.select([widest >= 5 * power, widest >= 2 * power], [5, 2], 1)
