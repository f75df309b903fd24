"""Confidence bounds on paired differences, and the verdicts that they allow."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from scipy.special import stdtrit

from bdl_assets.core.arrays import Array

ALPHA = 0.05
MARGIN = 0.10  # a relative difference below this does not matter
EXPLORATORY_UP_TO = 5  # replicates


class Verdict(StrEnum):
    SUPPORTED = "supported"
    NOT_SUPPORTED = "not_supported"
    INCONCLUSIVE = "inconclusive"
    EXPLORATORY = "exploratory"

    @classmethod
    def of(cls, *, supported: bool, refuted: bool, replicates: int) -> "Verdict":
        if replicates <= EXPLORATORY_UP_TO:
            return cls.EXPLORATORY
        if supported:
            return cls.SUPPORTED
        return cls.NOT_SUPPORTED if refuted else cls.INCONCLUSIVE


@dataclass(frozen=True)
class Estimate:
    """An effect, its confidence bounds, and the verdict that they give. NaN is unknown."""

    effect: float = math.nan
    low: float = math.nan
    high: float = math.nan
    replicates: int | None = None
    verdict: Verdict | None = None

    def shifted(self, offset: float) -> Self:
        return replace(
            self, effect=self.effect + offset, low=self.low + offset, high=self.high + offset
        )


def alpha_per_look(looks: int) -> float:
    """Bonferroni's share of the error rate, under which a study may stop at any of its looks."""
    return ALPHA / looks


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
        return self.mean - self._half_width(alpha)

    def upper(self, alpha: float) -> Array:
        return self.mean + self._half_width(alpha)

    def _half_width(self, alpha: float) -> Array:
        return stdtrit(self.n - 1, 1 - alpha) * self.std / math.sqrt(self.n)


def majority_test(successes: int, trials: int, alpha: float) -> Estimate:
    """Is the share of successes above a half? By the exact interval of Clopper and Pearson."""
    from scipy.stats import binomtest  # slow to import

    low, high = map(float, binomtest(successes, trials).proportion_ci(1 - alpha, method="exact"))
    verdict = Verdict.of(supported=low > 0.5, refuted=high < 0.5, replicates=trials)
    return Estimate(successes / trials, low, high, trials, verdict)


def superiority_test(differences: Array, margin: float, alpha: float) -> Estimate:
    """Is the mean shown to be positive, and not also shown to lie within the margin?"""
    paired = Differences.of(differences)
    low, high = float(paired.lower(alpha)), float(paired.upper(alpha))
    verdict = Verdict.of(
        supported=low > 0 and high >= margin, refuted=high < margin, replicates=paired.n
    )
    return Estimate(float(paired.mean), low, high, paired.n, verdict)


def non_inferiority_test(log_ratios: Array, alpha: float) -> Estimate:
    """Is a ratio shown to exceed 1 by less than the margin? The effect is the ratio less 1."""
    return _within_margin(log_ratios, alpha, least=-math.inf)


def equivalence_test(log_ratios: Array, alpha: float) -> Estimate:
    """Is a ratio shown to lie within the margin of 1 on both sides, by two one-sided tests?"""
    return _within_margin(log_ratios, alpha, least=-MARGIN)


def _within_margin(log_ratios: Array, alpha: float, least: float) -> Estimate:
    logs = Differences.of(log_ratios)
    low, effect, high = map(float, np.expm1([logs.lower(alpha), logs.mean, logs.upper(alpha)]))
    verdict = Verdict.of(
        supported=least < low and high < MARGIN,
        refuted=low > MARGIN or high < least,
        replicates=logs.n,
    )
    return Estimate(effect, low, high, logs.n, verdict)
