"""Tests of where an error is least along an axis, such as depth or width.

Both take log errors as [replicate, position on the axis], the error rate `alpha`, the share of the
error that does not matter, and the `overlap` of `Differences`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO, MARGIN, Differences, Verdict

_REPLICATE_COUNTS = np.unique(np.geomspace(EXPLORATORY_UP_TO + 1, 10_000, 60).round().astype(int))


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The outcome of a test. Its effect is the share of the error that is saved."""

    verdict: Verdict
    best: int  # a position on the axis
    effect: float
    effect_low: float
    effect_high: float
    replicates_needed: int | None


def inner_optimum(
    errors: Array, alpha: float, margin: float = MARGIN, overlap: float = 0.0
) -> Judgement:
    """Does a value inside the axis beat both of its ends?"""
    # [replicate, end, candidate]: how far each end lies above each inner value
    gains = Differences.of(errors[:, [0, -1], None] - errors[:, None, 1:-1], overlap)
    low, high = _inner_bounds(gains, alpha)
    verdict, needed = _verdict_and_replicates_needed(_inner_verdict, gains, alpha, margin)
    supported, means = verdict == Verdict.SUPPORTED, errors.mean(axis=0)
    eligible = low > 0 if supported else np.ones(len(low), bool)
    candidate = int(np.argmin(np.where(eligible, means[1:-1], np.inf)))
    return Judgement(
        verdict=verdict,
        best=candidate + 1 if supported else int(np.argmin(means)),
        effect=share_saved(gains.mean[:, candidate].min()),
        effect_low=share_saved(low[candidate]),
        effect_high=share_saved(high[candidate]),
        replicates_needed=needed,
    )


def widest_is_best(
    errors: Array, alpha: float, margin: float = MARGIN, overlap: float = 0.0
) -> Judgement:
    """Is the last value of the axis as good as every other, to within the margin?"""
    excess = Differences.of(errors[:, -1:] - errors[:, :-1], overlap)
    low, high = _excess_bounds(excess, alpha)
    verdict, needed = _verdict_and_replicates_needed(_widest_verdict, excess, alpha, margin)
    return Judgement(
        verdict=verdict,
        best=int(np.argmin(errors.mean(axis=0))),
        effect=share_saved(-excess.mean.max()),
        effect_low=share_saved(-high),
        effect_high=share_saved(-low),
        replicates_needed=needed,
    )


def _inner_bounds(gains: Differences, alpha: float) -> tuple[Array, Array]:
    """Bounds each candidate's gain over the better end.

    Any of the J candidates could pass by luck, so the lower bounds use α/J.
    """
    candidates = gains.mean.shape[1]
    return gains.lower(alpha / candidates).min(axis=0), gains.upper(alpha / 2).min(axis=0)


def _inner_verdict(gains: Differences, alpha: float, margin: float) -> Verdict:
    low, high = _inner_bounds(gains, alpha)
    if (high < -np.log1p(-margin)).all():
        return Verdict.NOT_SUPPORTED
    return Verdict.SUPPORTED if (low > 0).any() else Verdict.INCONCLUSIVE


def _excess_bounds(excess: Differences, alpha: float) -> tuple[float, float]:
    """Bounds the excess error of the widest network over the best narrower one."""
    return excess.lower(alpha / len(excess.mean)).max(), excess.upper(alpha).max()


def _widest_verdict(excess: Differences, alpha: float, margin: float) -> Verdict:
    low, high = _excess_bounds(excess, alpha)
    if high < np.log1p(margin):
        return Verdict.SUPPORTED
    return Verdict.NOT_SUPPORTED if low > 0 else Verdict.INCONCLUSIVE


def _verdict_and_replicates_needed(
    test: Callable[[Differences, float, float], Verdict],
    observed: Differences,
    alpha: float,
    margin: float,
) -> tuple[Verdict, int | None]:
    """For an open verdict, the count is one that settles it if the means and spreads hold."""
    verdict = (
        test(observed, alpha, margin) if observed.n > EXPLORATORY_UP_TO else Verdict.EXPLORATORY
    )
    if verdict in (Verdict.SUPPORTED, Verdict.NOT_SUPPORTED) or observed.n == 1:
        return verdict, None
    for count in map(int, _REPLICATE_COUNTS[observed.n < _REPLICATE_COUNTS]):
        if test(replace(observed, n=count), alpha, margin) != Verdict.INCONCLUSIVE:
            return verdict, count
    return verdict, None


def share_saved(log_ratio: float) -> float:
    return float(-np.expm1(-log_ratio)) + 0.0  # adding zero turns -0.0 into 0.0
