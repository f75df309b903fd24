"""Adversarial training (Hartmann and Richter, Eq 11), and robust overfitting (Rice et al. 2020)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import (
    allow_for_censoring,
    at_selected,
    usually_selected,
)
from bdl_assets.experiments.analysis.series import STEPS, Panel, Series, risk_axis
from bdl_assets.reporting.finding import Finding


def analyse(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("adversarial_radius", "steps"):
        ordinary = case.where(adversarial_radius=0)
        attack_radii = case.measurements["radius"].dropna().unique()
        for training_radius in case.values("adversarial_radius")[1:]:
            radius = attack_radii[np.abs(attack_radii - training_radius).argmin()]
            adversarial = case.where(adversarial_radius=training_radius)
            yield from _findings(ordinary, adversarial, training_radius, radius)
            yield from _series(ordinary, "ordinary", radius)
            yield from _series(adversarial, f"trained at radius {training_radius:g}", radius)


def _risk(case: Case, split: str, radius: float | None = None) -> pd.DataFrame:
    """The risk as [replicate, steps]: under PGD at the radius, or else on clean rows."""
    if radius is None:
        return case.table(split, "risk", "steps")
    return case.table(split, "risk", "radius", "steps", attack="pgd")[radius]


def _early_stopped_risk(case: Case, radius: float | None = None) -> Array:
    """The test risk at the step where the same risk is least on validation rows."""
    return at_selected(_risk(case, "test", radius), _risk(case, "validation", radius))


def _findings(
    ordinary: Case, adversarial: Case, training_radius: float, radius: float
) -> Iterator[Finding]:
    training = f"adversarial training at radius {training_radius:g}"
    yield adversarial.higher_risk(
        "adversarial_training_lowers_robust_error",
        risk=_early_stopped_risk(ordinary, radius),
        subject=f"under PGD at radius {radius:g} after ordinary training",
        baseline=_early_stopped_risk(adversarial, radius),
        baseline_subject=f"after {training}",
    )
    yield adversarial.higher_risk(
        "adversarial_training_costs_clean_error",
        risk=_early_stopped_risk(adversarial),
        subject=f"on clean rows after {training}",
        baseline=_early_stopped_risk(ordinary),
        baseline_subject="after ordinary training",
    )
    test, validation = _risk(adversarial, "test", radius), _risk(adversarial, "validation", radius)
    longest, median_stop = test.columns[-1], np.median(validation.idxmin(axis=1))
    finding = adversarial.higher_risk(
        "robust_overfitting",
        risk=test[longest],
        subject=f"under PGD after {longest:,} steps of {training}",
        baseline=at_selected(test, validation),
        baseline_subject=f"where validation rows stop it (after {median_stop:,.0f} in the median)",
    )
    yield allow_for_censoring(finding, censored=usually_selected(longest, validation))


def _series(case: Case, title: str, radius: float) -> Iterator[Series]:
    panel = Panel(case, "adversarial_training", title, STEPS, risk_axis(case))
    yield panel.line("Clean test rows", _risk(case, "test"))
    yield panel.line(f"Attacked test rows, radius {radius:g}", _risk(case, "test", radius))
    yield panel.line(f"Attacked training rows, radius {radius:g}", _risk(case, "train", radius))
