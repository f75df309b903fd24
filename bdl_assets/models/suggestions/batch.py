"""Choosing a batch from joint draws, one row after another, each in view of those before."""

import numpy as np

from bdl_assets.core.arrays import Array


def improving(draws: Array, best: float, count: int, tiers: Array) -> Array:
    """The rows of [row, draw] that most raise the expected best result."""
    chosen, record = list[int](), np.full(draws.shape[1], float(best))
    for _ in range(count):
        gains = (draws - record).clip(0).sum(axis=1)
        chosen.append(_next(gains, tiers, chosen))
        record = np.maximum(record, draws[chosen[-1]])
    return np.array(chosen, int)


def informative(draws: Array, count: int, tiers: Array) -> tuple[Array, float]:
    """The rows whose results most lower the total variance, and the share that they remove."""
    covariance = np.atleast_2d(np.cov(draws / (np.abs(draws).max() or 1)))
    chosen, total = list[int](), covariance.trace()
    for _ in range(count):
        variances = covariance.diagonal().clip(1e-12 * total + 1e-300)
        gains = np.square(covariance).sum(axis=1) / variances
        chosen.append(row := _next(gains, tiers, chosen))
        covariance = covariance - np.outer(covariance[row], covariance[row] / variances[row])
    return np.array(chosen, int), float(1 - covariance.trace() / total) if total else 0.0


def _next(gains: Array, tiers: Array, chosen: list[int]) -> int:
    """The greatest gain in the lowest tier that has a row left. A tie goes to the first."""
    return next(row for row in np.lexsort([-gains, tiers]).tolist() if row not in chosen)
