"""The two tests behind the three claims. Both take log errors, [replicate, position on an axis]."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import (
    ALPHA,
    EXPLORATORY,
    EXPLORATORY_UP_TO,
    INCONCLUSIVE,
    MARGIN,
    NOT_SUPPORTED,
    SUPPORTED,
    Differences,
)

_MORE_REPLICATES = np.unique(np.geomspace(EXPLORATORY_UP_TO + 1, 10_000, 60).round().astype(int))


@dataclass(frozen=True)
class Judgement:
    verdict: str
    best: int  # a position on the axis
    effect: float
    effect_low: float
    effect_high: float
    replicates_needed: int | None


def inner_optimum(errors: Array) -> Judgement:
    """Does a value inside the axis beat both of its ends?"""
    # [replicate, end, candidate]: how far each end lies above each inner value
    gains = Differences.of(errors[:, [0, -1], None] - errors[:, None, 1:-1])
    low, high = _inner_bounds(gains)
    verdict, needed = _settle(_inner_verdict, gains)
    means = errors.mean(axis=0)
    eligible = low > 0 if verdict == SUPPORTED else np.ones(len(low), bool)
    candidate = int(np.argmin(np.where(eligible, means[1:-1], np.inf)))
    best = candidate + 1 if verdict == SUPPORTED else int(np.argmin(means))
    effect = _gain(gains.mean[:, candidate].min())
    return Judgement(verdict, best, effect, _gain(low[candidate]), _gain(high[candidate]), needed)


def widest_is_best(errors: Array) -> Judgement:
    """Is the last value of the axis as good as every other, to within the margin?"""
    excess = Differences.of(errors[:, -1:] - errors[:, :-1])
    low, high = _excess_bounds(excess)
    verdict, needed = _settle(_widest_verdict, excess)
    best = int(np.argmin(errors.mean(axis=0)))
    return Judgement(verdict, best, _gain(-excess.mean.max()), _gain(-high), _gain(-low), needed)


def _inner_bounds(gains: Differences) -> tuple[Array, Array]:
    """On each candidate's gain over the better end. Any of the J could pass by luck: hence α/J."""
    candidates = gains.mean.shape[1]
    return gains.lower(ALPHA / candidates).min(axis=0), gains.upper(ALPHA / 2).min(axis=0)


def _inner_verdict(gains: Differences) -> str:
    low, high = _inner_bounds(gains)
    if (high < -np.log1p(-MARGIN)).all():
        return NOT_SUPPORTED
    return SUPPORTED if (low > 0).any() else INCONCLUSIVE


def _excess_bounds(excess: Differences) -> tuple[float, float]:
    """On the widest's excess over the best of the narrower."""
    return excess.lower(ALPHA / len(excess.mean)).max(), excess.upper(ALPHA).max()


def _widest_verdict(excess: Differences) -> str:
    low, high = _excess_bounds(excess)
    if high < np.log1p(MARGIN):
        return SUPPORTED
    return NOT_SUPPORTED if low > 0 else INCONCLUSIVE


def _settle(test: Callable[[Differences], str], seen: Differences) -> tuple[str, int | None]:
    """The verdict; and if there is none, the count that gives one should means and spreads hold."""
    verdict = test(seen) if seen.n > EXPLORATORY_UP_TO else EXPLORATORY
    if verdict in (SUPPORTED, NOT_SUPPORTED) or seen.n == 1:
        return verdict, None
    more = (int(n) for n in _MORE_REPLICATES if n > seen.n)
    return verdict, next((n for n in more if test(replace(seen, n=n)) != INCONCLUSIVE), None)


def _gain(log_ratio: float) -> float:
    """The share of the error that is saved."""
    return float(-np.expm1(-log_ratio)) + 0.0
