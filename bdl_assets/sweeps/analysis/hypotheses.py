"""Hypotheses about the architecture that validation rows choose, beyond the three claims.

`best` is always that architecture's row of `architectures`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import in_words
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.wording import number
from bdl_assets.stats.bounds import (
    Estimate,
    equivalence_test,
    majority_test,
    non_inferiority_test,
    superiority_test,
)
from bdl_assets.study.cells import Variant
from bdl_assets.sweeps.analysis.cube import ScoreCube, complete_replicates
from bdl_assets.sweeps.analysis.recommendations import evidence_and_errors
from bdl_assets.sweeps.study import Sweep

_NLL_MARGIN = 0.02  # a gain of fewer nats for each point does not matter
# The paper supposes that uncertainty captures the noise, which may mean either of these metrics.
_NOISE_ESTIMATES = {
    "spread_is_the_noise": ("raw_epistemic_std", "spread of the draws"),
    "noise_is_recovered": ("raw_aleatoric_std", "method's estimate of the noise"),
}
_AGAINST_THE_ORACLE: dict[str, tuple[str, Callable[[Array, float], Estimate], str]] = {
    "error_matches_the_oracle": ("signal_l1", non_inferiority_test, "error against the signal"),
    "spread_matches_the_oracle": ("raw_epistemic_std", equivalence_test, "spread of the draws"),
}


def _times(excess: Estimate) -> str:
    ratio = 1 + excess.effect
    return "under 0.01 times" if ratio < 0.01 else f"{number(ratio, '.2f')} times"


def _is_measured(cube: ScoreCube, metric: str) -> bool:
    return metric != "raw_epistemic_std" or cube.sizes[-1] > 1  # one draw has no spread


def _at(cube: ScoreCube, best: Mapping[str, Any]) -> str:
    return f"On {cube.spec.label} at width {best['width']} and depth {best['depth']}"


def captures_the_order(
    cube: ScoreCube, best: Mapping[str, Any], order: int, alpha: float
) -> Finding:
    """It is supported if the polynomial's exact order is recovered in most replicates."""
    recovered = cube.scores("recovered_order", "test")[cube.index_of(best)]
    exact = recovered[cube.comparable_replicates] == order
    successes, trials = int(exact.sum()), len(exact)
    statement = (
        f"On {cube.spec.label}, the best architecture (width {best['width']}, depth"
        f" {best['depth']}) recovers order {order} in {successes} of {trials} replicates."
    )
    estimate = majority_test(successes, trials, alpha)
    return cube.finding("captures_the_order", statement, estimate, Unit.SHARE)


def recovers_the_noise(
    cube: ScoreCube, best: Mapping[str, Any], true_std: float, alpha: float
) -> Iterator[Finding]:
    """Each is supported if its estimate is within the margin of the true noise, on both sides."""
    for name, (metric, description) in _NOISE_ESTIMATES.items():
        if not _is_measured(cube, metric):
            continue
        log_std = complete_replicates(cube.log_scores(metric, "test")[cube.index_of(best)])
        if len(log_std):
            estimate = equivalence_test(log_std - np.log(true_std), alpha)
            statement = (
                f"{_at(cube, best)}, the {description} is {_times(estimate)} the true noise."
            )
            yield cube.finding(name, statement, estimate, Unit.EXCESS)


def matches_the_oracle(cube: ScoreCube, best: Mapping[str, Any], alpha: float) -> Iterator[Finding]:
    """How far a polynomial's networks are from the oracle, which knows the order."""
    for name, (metric, test, description) in _AGAINST_THE_ORACLE.items():
        if not _is_measured(cube, metric):
            continue
        own = cube.log_scores(metric, "test")[cube.index_of(best)]
        if len(ratios := complete_replicates(own - cube.log_baseline("oracle", metric, "test"))):
            estimate = test(ratios, alpha)
            statement = (
                f"{_at(cube, best)}, the {description} is {_times(estimate)} that of the"
                " oracle, a model that knows the polynomial's order and the noise."
            )
            yield cube.finding(name, statement, estimate, Unit.EXCESS)


def evidence_chooses_well(
    cube: ScoreCube, architectures: pd.DataFrame, alpha: float
) -> Iterator[Finding]:
    """Compares each replicate's choice by evidence with its choice by validation error.

    It is supported if the test error of the first is within the margin of the second's.
    """
    evidence, scores = cube.variant.capabilities.evidence, evidence_and_errors(cube, architectures)
    if evidence is None or scores is None:
        return
    replicates = np.arange(len(scores.test))
    by_evidence, by_validation = scores.evidence.argmax(axis=1), scores.validation.argmin(axis=1)
    estimate = non_inferiority_test(
        scores.test[replicates, by_evidence] - scores.test[replicates, by_validation],
        alpha,
        cube.spec.overlap,
    )
    chosen = architectures.iloc[scores.best_by_evidence]
    best = architectures.iloc[scores.best_by_validation]
    statement = (
        f"On {cube.spec.label}, {in_words(evidence.rule)} chooses width {chosen['width']} and"
        f" depth {chosen['depth']}, and validation width {best['width']} and depth {best['depth']}."
        f" Run by run they agree in {(by_evidence == by_validation).sum()} of {len(replicates)},"
        f" and its choice has {_times(estimate)} the test L1 of validation's."
    )
    name = f"{evidence.rule}_chooses_as_well_as_validation"
    yield cube.finding(name, statement, estimate, Unit.EXCESS)


@dataclass(frozen=True)
class AtBest:
    """A model's test scores on one dataset, by replicate, at its best architecture."""

    log_crps: Array
    nll: Array  # of the draws' own mixture, since scaling would undo a temperature
    unconverged: bool
    overlap: float = 0.0

    @classmethod
    def of(cls, cube: ScoreCube, best: Mapping[str, Any]) -> Self:
        index = cube.index_of(best)
        log_crps, nll = cube.log_scores("crps", "test"), cube.scores("mixture_nll", "test")
        return cls(log_crps[index], nll[index], cube.has_unconverged(best), cube.spec.overlap)


ByModel = Mapping[tuple[str, Variant], AtBest]  # by dataset and variant


def matches_the_reference(study: Sweep, at_best: ByModel, alpha: float) -> Iterator[Finding]:
    """Compares each method's test CRPS with that of the reference posterior."""
    references = {variant: study.reference_for(variant) for variant in study.variants}
    for (dataset, variant), own in at_best.items():
        reference = references[variant]
        if variant.is_reference or not reference or (dataset, reference) not in at_best:
            continue
        other = at_best[dataset, reference]
        if len(log_ratios := complete_replicates(own.log_crps - other.log_crps)):
            estimate = non_inferiority_test(log_ratios, alpha, own.overlap)
            yield Finding(
                name="predicts_as_well_as_hmc",
                statement=f"On {dataset}, the test CRPS of {variant.method} is"
                f" {_times(estimate)} HMC's.",
                estimate=estimate,
                unit=Unit.EXCESS,
                dataset=dataset,
                method=variant.method,
                variant=variant.name,
            ).unless_unconverged(own.unconverged or other.unconverged)


def cold_posteriors(at_best: ByModel, alpha: float) -> Iterator[Finding]:
    """Compares each temperature below 1 with the same sampler at 1 (Wenzel et al. 2020)."""
    by_settings = {(dataset, v.training, v.config): each for (dataset, v), each in at_best.items()}
    for (dataset, variant), cold in at_best.items():
        if (variant.temperature or 1) >= 1:
            continue
        warm = by_settings.get((dataset, variant.training, replace(variant.config, temperature=1)))
        if warm and len(gains := complete_replicates(warm.nll - cold.nll)):
            estimate = superiority_test(gains, _NLL_MARGIN, alpha, cold.overlap)
            yield Finding(
                name="cold_posterior_is_better",
                statement=f"On {dataset}, the unscaled test NLL of {variant.method} is"
                f" {abs(estimate.effect):.3f} {'lower' if estimate.effect > 0 else 'higher'} at"
                f" temperature {variant.temperature:g} than at 1.",
                estimate=estimate,
                unit=Unit.DIFFERENCE,
                dataset=dataset,
                method=variant.method,
                variant=variant.name,
            ).unless_unconverged(cold.unconverged or warm.unconverged)
