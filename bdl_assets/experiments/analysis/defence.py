"""Adversarial training (Hartmann and Richter, Eq 11), and robust overfitting (Rice et al. 2020)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import Case, Row, at_best, mostly_chosen, unless_bounded
from bdl_assets.experiments.analysis.panel import Panel


def _robust(case: Case, split: str, radius: float) -> pd.DataFrame:
    return case.table(split, "risk", "radius", "steps", attack="pgd")[radius]


def analyse(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("adversarial_radius", "steps"):
        ordinary, radii = case.where(adversarial_radius=0), case.rows["radius"].dropna().unique()
        for trained in case.values("adversarial_radius")[1:]:
            radius = radii[np.abs(radii - trained).argmin()]
            hardened = case.where(adversarial_radius=trained)
            yield from _findings(ordinary, hardened, trained, radius)
            for own, title in (
                (ordinary, "ordinary"),
                (hardened, f"trained at radius {trained:g}"),
            ):
                panel = Panel(case, "adversarial_training", title, "Steps", case.risk_name)
                yield from panel.line("Clean test rows", own.table("test", "risk", "steps"))
                for split, name in (("test", "test"), ("train", "training")):
                    label = f"Attacked {name} rows, radius {radius:g}"
                    yield from panel.line(label, _robust(own, split, radius))


def _findings(ordinary: Case, hardened: Case, trained: float, radius: float) -> Iterator[Row]:
    """Each stops where validation rows show the least of the error that is compared."""
    how = f"adversarial training at radius {trained:g}"
    yield hardened.more_risk(
        "adversarial_training_lowers_robust_error",
        f"under PGD at radius {radius:g} after ordinary training",
        f"after {how}",
        *(
            at_best(_robust(own, "test", radius), _robust(own, "validation", radius))
            for own in (ordinary, hardened)
        ),
    )
    yield hardened.more_risk(
        "adversarial_training_costs_clean_error",
        f"on clean rows after {how}",
        "after ordinary training",
        *(
            at_best(own.table("test", "risk", "steps"), own.table("validation", "risk", "steps"))
            for own in (hardened, ordinary)
        ),
    )
    test, validation = (_robust(hardened, split, radius) for split in ("test", "validation"))
    stop = np.median(validation.idxmin(axis=1))
    row = hardened.more_risk(
        "robust_overfitting",
        f"under PGD after {test.columns[-1]:,} steps of {how}",
        f"where validation rows stop it (after {stop:,.0f} in the median)",
        test.iloc[:, -1],
        at_best(test, validation),
    )
    yield unless_bounded(row, mostly_chosen(test.columns[-1], validation))
