"""Confidence bounds on paired differences, and the verdicts that they allow."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np
from scipy.special import betaincinv, stdtrit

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
    is_real: bool = field(default=False, compare=False)  # whether it is shown to exist at all

    def shifted(self, offset: float) -> Self:
        return replace(
            self, effect=self.effect + offset, low=self.low + offset, high=self.high + offset
        )


def overlap_of(folds: int) -> float:
    """The `Differences.overlap` of a cross-validation."""
    return 1 / max(folds - 1, 1)


def alpha_per_look(looks: int) -> float:
    """Bonferroni's share of the error rate, under which a study may stop at any of its looks."""
    return ALPHA / looks


@dataclass(frozen=True)
class Differences:
    """Means over n replicates, with one-sided t bounds. With one replicate the bounds are NaN."""

    mean: Array
    std: Array
    n: int
    # Held-out rows ÷ training rows, where replicates are folds of one table. Their mean is then
    # less certain than their spread suggests, however many there are (Nadeau and Bengio 2003).
    overlap: float = 0.0

    @classmethod
    def of(cls, samples: Array, overlap: float = 0.0) -> Self:
        """The first axis is the replicate."""
        n, mean = len(samples), samples.mean(axis=0)
        return cls(mean, samples.std(axis=0, ddof=1) if n > 1 else mean * np.nan, n, overlap)

    def lower(self, alpha: float) -> Array:
        return self.mean - self._half_width(alpha)

    def upper(self, alpha: float) -> Array:
        return self.mean + self._half_width(alpha)

    @property
    def stderr(self) -> Array:
        return self.std / math.sqrt(self.n) * math.sqrt(1 + self.n * self.overlap)

    def _half_width(self, alpha: float) -> Array:
        return stdtrit(self.n - 1, 1 - alpha) * self.stderr


def majority_test(successes: int, trials: int, alpha: float) -> Estimate:
    """Is the share of successes above a half? By the exact interval of Clopper and Pearson."""
    failures = trials - successes  # scipy.stats has this too, but takes a second to import
    low = float(betaincinv(successes, failures + 1, alpha / 2)) if successes else 0.0
    high = float(betaincinv(successes + 1, failures, 1 - alpha / 2)) if failures else 1.0
    verdict = Verdict.of(supported=low > 0.5, refuted=high < 0.5, replicates=trials)
    return Estimate(successes / trials, low, high, trials, verdict)


def superiority_test(
    differences: Array, margin: float, alpha: float, overlap: float = 0.0
) -> Estimate:
    """Is the mean shown to be positive, and not also shown to lie within the margin?"""
    paired = Differences.of(differences, overlap)
    low, high = float(paired.lower(alpha)), float(paired.upper(alpha))
    verdict = Verdict.of(
        supported=low > 0 and high >= margin, refuted=high < margin, replicates=paired.n
    )
    return Estimate(float(paired.mean), low, high, paired.n, verdict, is_real=low > 0)


def non_inferiority_test(log_ratios: Array, alpha: float, overlap: float = 0.0) -> Estimate:
    """Is a ratio shown to exceed 1 by less than the margin? The effect is the ratio less 1."""
    return _within_margin(log_ratios, alpha, least=-math.inf, overlap=overlap)


def equivalence_test(log_ratios: Array, alpha: float) -> Estimate:
    """Is a ratio shown to lie within the margin of 1 on both sides, by two one-sided tests?"""
    return _within_margin(log_ratios, alpha, least=-MARGIN)


def _within_margin(log_ratios: Array, alpha: float, least: float, overlap: float = 0.0) -> Estimate:
    logs = Differences.of(log_ratios, overlap)
    low, effect, high = map(float, np.expm1([logs.lower(alpha), logs.mean, logs.upper(alpha)]))
    verdict = Verdict.of(
        supported=least < low and high < MARGIN,
        refuted=low > MARGIN or high < least,
        replicates=logs.n,
    )
    return Estimate(effect, low, high, logs.n, verdict)
