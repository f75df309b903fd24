"""Effects that are paired by replicate, with their bounds and verdicts."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import MARGIN, Differences, Estimate, Verdict, superiority_test

RATE_MARGIN = 0.01  # a difference of rates below this does not matter
TINY = 1e-12  # keeps a logarithm finite

Paired: TypeAlias = Array | pd.Series
"""One value for each replicate."""


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    unit: Unit

    def __str__(self) -> str:
        """Such as `1.95 (0.911 to 4.16)`. One replicate gives no bounds."""
        estimate = self.estimate
        effect, low, high = (
            number(value, self.unit) for value in (estimate.effect, estimate.low, estimate.high)
        )
        return effect if estimate.replicates == 1 else f"{effect} ({low} to {high})"

    def directed(self, positive: str, negative: str) -> str:
        """A difference after the words for its sign, such as `rises by 2.00 (1.00 to 3.00)`."""
        estimate = self.estimate
        if estimate.effect >= 0:
            return f"{positive} {self}"
        negated = replace(estimate, effect=-estimate.effect, low=-estimate.high, high=-estimate.low)
        return f"{negative} {replace(self, estimate=negated)}"


def number(value: float, unit: Unit = Unit.RATIO) -> str:
    """A few digits, however large or small the value is."""
    if math.isnan(value):
        return "unknown"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if unit is Unit.SHARE:
        return f"{value:z.1%}"
    if unit is Unit.DIFFERENCE and abs(value) < 1:
        return f"{value:z.3f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:z.3g}"


def against(numerator: Paired, denominator: Paired) -> str:
    """The two geometric means, whose quotient is the effect that `ratio` gives."""
    means = (np.exp(_log(values).mean()) for values in (numerator, denominator))
    return " against ".join(map(number, means))


def _log(values: Paired) -> Array:
    return np.log(np.maximum(values, TINY))


def difference(differences: Paired, margin: float, alpha: float) -> Effect:
    return Effect(superiority_test(np.asarray(differences), margin, alpha), Unit.DIFFERENCE)


@np.errstate(over="ignore")  # with few replicates, a bound may be infinite
def ratio(numerator: Paired, denominator: Paired, alpha: float) -> Effect:
    """The geometric mean of the ratios, judged as the difference of their logarithms."""
    logs = difference(_log(numerator) - _log(denominator), np.log1p(MARGIN), alpha).estimate
    effect, low, high = (float(np.exp(value)) for value in (logs.effect, logs.low, logs.high))
    return Effect(replace(logs, effect=effect, low=low, high=high), Unit.RATIO)


def share_near_one(shares: Paired, alpha: float) -> Effect:
    """The mean share is supported if it is shown to be within the margin of 100%."""
    paired = Differences.of(np.asarray(shares))
    low, high = map(float, np.clip([paired.lower(alpha), paired.upper(alpha)], 0, 1))
    verdict = Verdict.of(supported=low > 1 - MARGIN, refuted=high < 1 - MARGIN, replicates=paired.n)
    return Effect(Estimate(float(paired.mean), low, high, paired.n, verdict), Unit.SHARE)


def mark_inconclusive(finding: Finding, reason: str) -> Finding:
    """The finding with its verdict left open, and the sentence that says why."""
    replicates = finding.estimate.replicates or 0
    verdict = Verdict.of(supported=False, refuted=False, replicates=replicates)
    return finding.left_open(reason, Verdict.INCONCLUSIVE if finding.reason else verdict)


def allow_for_censoring(finding: Finding, *, censored: bool) -> Finding:
    """An effect that is cut off by the end of the range tried is not shown to be absent."""
    if censored and finding.estimate.verdict is Verdict.NOT_SUPPORTED:
        return mark_inconclusive(finding, "The range tried is too narrow to rule the effect out.")
    return finding


def at_selected(values: pd.DataFrame, validation: pd.DataFrame) -> Array:
    """Each replicate's value in the column where its validation error is least."""
    return values.to_numpy()[np.arange(len(values)), validation.to_numpy().argmin(axis=1)]


def usually_selected(column: object, validation: pd.DataFrame) -> bool:
    """Whether at least half of the replicates have their least validation error in this column."""
    return bool((validation.idxmin(axis=1) == column).mean() >= 0.5)
