"""Confidence bounds on paired differences, and the words for what they show."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv, stdtrit

from bdl_assets.core.arrays import Array

ALPHA = 0.05
MARGIN = 0.10  # a relative difference below this does not matter
EXPLORATORY_UP_TO = 5  # replicates

SUPPORTED, NOT_SUPPORTED = "supported", "not_supported"
INCONCLUSIVE, EXPLORATORY = "inconclusive", "exploratory"


_LOOKS = ContextVar("looks", default=1)


@contextmanager
def shared_among(looks: int) -> Iterator[None]:
    """Within it every bound spends α/looks, so that any rule for stopping keeps the error rate."""
    token = _LOOKS.set(looks)
    try:
        yield
    finally:
        _LOOKS.reset(token)


@dataclass(frozen=True)
class Differences:
    """Means over n replicates, with one-sided t bounds. With one replicate the bounds are NaN."""

    mean: Array
    std: Array
    n: int

    @classmethod
    def of(cls, samples: Array) -> Self:
        """The first axis is the replicate."""
        n, mean = len(samples), samples.mean(axis=0)
        return cls(mean, samples.std(axis=0, ddof=1) if n > 1 else mean * np.nan, n)

    def lower(self, alpha: float) -> Array:
        return self.mean - self._reach(alpha)

    def upper(self, alpha: float) -> Array:
        return self.mean + self._reach(alpha)

    def _reach(self, alpha: float) -> Array:
        return stdtrit(self.n - 1, 1 - alpha / _LOOKS.get()) * self.std / math.sqrt(self.n)


def share_interval(count: int, n: int) -> tuple[float, float]:
    """The exact two-sided binomial interval (Clopper and Pearson)."""
    tail = ALPHA / 2 / _LOOKS.get()
    low = betaincinv(count, n - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, n - count, 1 - tail) if count < n else 1.0
    return float(low), float(high)


def verdict_of(supported: bool, refuted: bool, replicates: int) -> str:
    if replicates <= EXPLORATORY_UP_TO:
        return EXPLORATORY
    return SUPPORTED if supported else NOT_SUPPORTED if refuted else INCONCLUSIVE


def judged_excess(log_ratios: Array, *, either_way: bool = False) -> dict[str, Any]:
    """A finding's columns, supported if the ratio is shown to exceed 1 by less than the margin.

    With `either_way`, it must not fall short by the margin either.
    """
    logs = Differences.of(log_ratios)
    low, effect, high = np.expm1([logs.lower(ALPHA), logs.mean, logs.upper(ALPHA)])
    least = -MARGIN if either_way else -math.inf
    return {
        "verdict": verdict_of(least < low and high < MARGIN, low > MARGIN or high < least, logs.n),
        "effect": effect,
        "effect_low": low,
        "effect_high": high,
        "replicates": logs.n,
    }
