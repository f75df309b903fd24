"""What attacks do to each model, and whether its uncertainty notices (Hartmann and Richter, §3)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import RATE_MARGIN, Case, Row
from bdl_assets.experiments.analysis.panel import Panel
from bdl_assets.stats.bounds import verdict_of

_ATTACKS = {"noise": "Random noise", "fgsm": "FGSM", "pgd": "PGD"}
_RADIUS = "Radius of the attack"


def _under(case: Case, metric: str, attack: str = "pgd") -> pd.DataFrame:
    """[replicate, radius], from radius 0."""
    return case.table("test", metric, "radius", attack=attack)


def _averaged(case: Case, metric: str, attack: str = "pgd") -> pd.Series:
    return _under(case, metric, attack).iloc[:, 1:].mean(axis=1)


def _single(case: Case, split: str, metric: str, attack: str | None = None) -> pd.Series:
    return case.table(split, metric, "model", attack=attack).iloc[:, 0]


def analyse(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("method", "config"):
        models = {name: case.where(model=name) for name in case.cells["model"].unique()}
        plain = models.get("plain network")
        for name, own in models.items():
            yield own.more_risk(
                "attacks_beat_noise",
                f"of {'the ' * (own is plain)}{name} under PGD, averaged over the radii,",
                "under random noise",
                *(_averaged(own, "risk", attack) for attack in ("pgd", "noise")),
            )
            if own is not plain:
                yield _rise(own, name)
                yield from _against_plain(own, name, plain) if plain else ()
        yield from _panels(case, models, plain or next(iter(models.values())))


def _rise(case: Case, name: str) -> Row:
    spread = _under(case, "disagreement")
    means, largest = spread.mean(), spread.columns[-1]
    rises = (np.diff(means) > 0).all()
    shape = "rises at every step" if rises else f"is greatest at {means.idxmax():g}"
    return case.ratio(
        "uncertainty_rises_with_attack_strength",
        f"under PGD at radius {largest:g}, the draws of {name} disagree {{}} times as much as on"
        f" clean rows. Over the radii, their disagreement {shape}.",
        spread[largest],
        spread[0],
    )


def _against_plain(case: Case, name: str, plain: Case) -> Iterator[Row]:
    # Or else a model would seem robust for being accurate.
    rises = [_averaged(own, "risk") - _under(own, "risk")[0] for own in (plain, case)]
    robust = case.more_risk(
        "bayesian_is_more_robust",
        "that PGD adds to the plain network's, averaged over the radii,",
        f"which it adds for {name}",
        *rises,
    )
    ours, theirs = (_single(own, "test", "smallest_radius", "targeted") for own in (case, plain))
    reached = [_single(own, "test", "reached", "targeted") for own in (case, plain)]
    larger = case.ratio(
        "bayesian_needs_a_larger_perturbation",
        f"reaching a target takes {{}} times as large a radius for {name} as for the plain network:"
        f" {ours.mean():.3g} against {theirs.mean():.3g} for the median row.",
        ours,
        theirs,
    )
    for row in (robust, larger):
        if stuck := sum((shares <= 0.5).sum() for shares in reached):
            row["statement"] += f" In {stuck} fits most rows reach no target, as for a constant."
            row["verdict"] = verdict_of(False, False, row["replicates"])
        yield row
    for finding, rows, (ours, theirs) in (
        ("attacks", "attacked", [_averaged(own, "detection") for own in (case, plain)]),
        (
            "outliers",
            "out-of-distribution",
            [_single(c, "ood", "detection") for c in (case, plain)],
        ),
    ):
        yield case.difference(
            f"bayesian_detects_{finding}_better",
            f"the uncertainty of {name} tells {rows} rows from clean ones with an AUROC of"
            f" {ours.mean():.3f}, which differs from the plain network's"
            f" {theirs.mean():.3f} by {{}}.",
            np.asarray(ours - theirs),
            RATE_MARGIN,
        )


def _panels(case: Case, models: dict[str, Case], first: Case) -> Iterator[Row]:
    title = f"each attack on {first.cells['model'].iloc[0]}"
    panel = Panel(case, "attack_kinds", title, _RADIUS, case.risk_name)
    for attack, name in _ATTACKS.items():
        yield from panel.line(name, _under(first, "risk", attack))
    spread = "Mutual information" if case.classifies else "Standard deviation of the draws"
    for figure, title, metric, y_name in (
        ("attacks", "PGD on each model", "risk", case.risk_name),
        ("attack_uncertainty", "disagreement under PGD", "disagreement", spread),
        ("attack_uncertainty", "detecting PGD", "detection", "AUROC"),
    ):
        panel = Panel(case, figure, title, _RADIUS, y_name)
        for name, own in models.items():
            yield from panel.line(name, _under(own, metric))
    yield from panel.reference("Chance", y=0.5)
    for figure, title, y_name, measure in (
        (
            "attacks",
            "smallest targeted attack",
            "Median radius",
            ("test", "smallest_radius", "targeted"),
        ),
        ("attack_uncertainty", "detecting ood rows", "AUROC", ("ood", "detection")),
    ):
        panel = Panel(case, figure, title, "Model", y_name)
        for place, (name, own) in enumerate(models.items()):
            yield from panel.line(name, _single(own, *measure).to_frame(place))
    yield from panel.reference("Chance", y=0.5)
