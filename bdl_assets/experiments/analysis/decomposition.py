"""Approximation, estimation and optimisation error (Hartmann and Richter, Eq 7).

With L the expected loss, they are L(f*) − L(f_B), L(f̂) − L(f*) and L(f) − L(f̂), and add up to the
excess risk of f. No one can find a network's exact minima, so trained fits stand for them. A
variant is one combination of the training settings.

f   the fit of the first variant that the experiment lists
f̂   of all the variants, the fit with the least training risk
f*  of all the variants and sample sizes, the fit with the least validation excess risk
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import difference, number
from bdl_assets.experiments.analysis.series import (
    TRAINING_POINTS,
    WIDTH,
    AxisScale,
    Panel,
    PlotAxis,
    Series,
)
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import MARGIN

_TRAINING_SETTINGS = (
    "steps",
    "learning_rate",
    "initialisation",
    "optimiser",
    "schedule",
    "batch_size",
)
_ERROR = PlotAxis("Error in units of the Bayes risk", AxisScale.SYMLOG)


class ErrorTerms(NamedTuple):
    """Each is [..., sample size], without the largest size, which serves only to find f*."""

    approximation: Array
    estimation: Array
    optimisation: Array


def decompose(train_risk: Array, validation_excess: Array, test_excess: Array) -> ErrorTerms:
    """Each argument is [..., sample size, variant]."""

    def at_minimum(values: Array, criterion: Array) -> Array:
        return np.take_along_axis(values, criterion.argmin(axis=-1)[..., None], -1)[..., 0]

    pooled = (*test_excess.shape[:-2], 1, -1)  # sample sizes and variants on one axis
    best = at_minimum(test_excess.reshape(pooled), validation_excess.reshape(pooled))
    risk_minimiser = at_minimum(test_excess, train_risk)[..., :-1]
    return ErrorTerms(
        approximation=np.broadcast_to(best, risk_minimiser.shape),
        estimation=risk_minimiser - best,
        optimisation=test_excess[..., :-1, 0] - risk_minimiser,
    )


def analyse(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("width", "train_size", *_TRAINING_SETTINGS):
        terms = decompose(
            train_risk=_in_bayes_risks(case, "train", "risk"),
            validation_excess=_in_bayes_risks(case, "validation", "excess_risk"),
            test_excess=_in_bayes_risks(case, "test", "excess_risk"),
        )
        widths, sizes = case.values("width"), case.values("train_size")[:-1]
        yield from _findings(case, terms, widths, sizes)
        yield from _series(case, terms, widths, sizes)


def _in_bayes_risks(case: Case, split: str, metric: str) -> Array:
    """The metric as [replicate, width, sample size, variant]."""
    axes = ("width", "train_size", "variant_number")
    shape = [len(case.values(axis)) for axis in axes]
    return case.table(split, metric, *axes).to_numpy().reshape(-1, *shape) / case.bayes_risk


def _findings(
    case: Case, terms: ErrorTerms, widths: list[int], sizes: list[int]
) -> Iterator[Finding]:
    approximation = terms.approximation[..., 0]  # [replicate, width]
    fall = difference(approximation[:, 0] - approximation[:, -1], MARGIN, case.alpha)
    yield case.finding(
        "approximation_error_falls_with_capacity",
        fall,
        f"from width {widths[0]} to {widths[-1]}, approximation error"
        f" {fall.directed('falls by', 'rises by')} Bayes risks, to"
        f" {number(approximation[:, -1].mean())}.",
    )
    estimation = terms.estimation[:, -1]  # [replicate, sample size], of the widest network
    fall = difference(estimation[:, 0] - estimation[:, -1], MARGIN, case.alpha)
    yield case.finding(
        "estimation_error_falls_with_samples",
        fall,
        f"from {sizes[0]:,} to {sizes[-1]:,} points at width {widths[-1]}, estimation error"
        f" {fall.directed('falls by', 'rises by')} Bayes risks, to"
        f" {number(estimation[:, -1].mean())}.",
    )
    for end in (0, -1):
        added = difference(terms.optimisation[..., end].mean(axis=1), MARGIN, case.alpha)
        yield case.finding(
            "optimisation_adds_error",
            added,
            f"with {sizes[end]:,} points, and on average over the widths, the first of the listed"
            f" training settings {added.directed('adds', 'saves')} Bayes risks of error, against"
            " the fit with the least training risk.",
        )


def _series(case: Case, terms: ErrorTerms, widths: list[int], sizes: list[int]) -> Iterator[Series]:
    for i in _ends_and_middle(sizes):
        panel = Panel(case, "decomposition", f"{sizes[i]:,} points", WIDTH, _ERROR)
        for name, term in terms._asdict().items():
            yield panel.line(name.capitalize(), pd.DataFrame(term[:, :, i], columns=widths))
    for i in _ends_and_middle(widths):
        panel = Panel(case, "decomposition", f"width {widths[i]}", TRAINING_POINTS, _ERROR)
        for name, term in terms._asdict().items():
            yield panel.line(name.capitalize(), pd.DataFrame(term[:, i], columns=sizes))


def _ends_and_middle(values: list[int]) -> list[int]:
    """The indices of the values that get a panel."""
    return sorted({0, len(values) // 2, len(values) - 1})
