"""Effects that are paired by replicate, with their bounds and verdicts."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import MARGIN, Differences, Estimate, Verdict

RATE_MARGIN = 0.01  # a difference of rates below this does not matter
TINY = 1e-12  # keeps a logarithm finite
_FORMATS = {Unit.RATIO: ".3g", Unit.DIFFERENCE: ".3f", Unit.SHARE: ".1%"}

Paired: TypeAlias = Array | pd.Series
"""One value for each replicate."""


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    unit: Unit

    def __str__(self) -> str:
        """Such as `1.95 (0.911 to 4.16)`. One replicate gives no bounds."""
        estimate, spec = self.estimate, _FORMATS[self.unit]
        if estimate.replicates == 1:
            return f"{estimate.effect:{spec}}"
        return f"{estimate.effect:{spec}} ({estimate.low:{spec}} to {estimate.high:{spec}})"


def difference(differences: Paired, margin: float, alpha: float) -> Effect:
    """The mean paired difference. It is supported if it is significantly positive, unless it is
    also shown to lie within the margin."""
    paired = Differences.of(np.asarray(differences))
    low, high = float(paired.lower(alpha)), float(paired.upper(alpha))
    verdict = Verdict.of(
        supported=low > 0 and high >= margin, refuted=high < margin, replicates=paired.n
    )
    return Effect(Estimate(float(paired.mean), low, high, paired.n, verdict), Unit.DIFFERENCE)


def ratio(numerator: Paired, denominator: Paired, alpha: float) -> Effect:
    """The geometric mean of the ratios, judged as the difference of their logarithms."""
    log_ratios = np.log(np.maximum(numerator, TINY)) - np.log(np.maximum(denominator, TINY))
    logs = difference(log_ratios, np.log1p(MARGIN), alpha).estimate
    effect, low, high = (float(np.exp(value)) for value in (logs.effect, logs.low, logs.high))
    return Effect(replace(logs, effect=effect, low=low, high=high), Unit.RATIO)


def share_near_one(shares: Paired, alpha: float) -> Effect:
    """The mean share is supported if it is shown to be within the margin of 100%."""
    paired = Differences.of(np.asarray(shares))
    low, high = float(paired.lower(alpha)), float(np.minimum(paired.upper(alpha), 1))
    verdict = Verdict.of(supported=low > 1 - MARGIN, refuted=high < 1 - MARGIN, replicates=paired.n)
    return Effect(Estimate(float(paired.mean), low, high, paired.n, verdict), Unit.SHARE)


def mark_inconclusive(finding: Finding) -> Finding:
    """The finding with its verdict left open."""
    estimate = finding.estimate
    verdict = Verdict.of(supported=False, refuted=False, replicates=estimate.replicates or 0)
    return replace(finding, estimate=replace(estimate, verdict=verdict))


def allow_for_censoring(finding: Finding, *, censored: bool) -> Finding:
    """An effect that is cut off by the end of the range tried is not shown to be absent."""
    if censored and finding.estimate.verdict is Verdict.NOT_SUPPORTED:
        return mark_inconclusive(finding)
    return finding


def at_selected(values: pd.DataFrame, validation: pd.DataFrame) -> Array:
    """Each replicate's value in the column where its validation error is least."""
    return values.to_numpy()[np.arange(len(values)), validation.to_numpy().argmin(axis=1)]


def usually_selected(column: object, validation: pd.DataFrame) -> bool:
    """Whether at least half of the replicates have their least validation error in this column."""
    return bool((validation.idxmin(axis=1) == column).mean() >= 0.5)
