"""What attacks do to each model, and whether its uncertainty notices (Hartmann and Richter, §3)."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import (
    RATE_MARGIN,
    against,
    difference,
    mark_inconclusive,
    ratio,
)
from bdl_assets.experiments.analysis.series import AxisScale, Panel, PlotAxis, Series, risk_axis
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import Verdict

_ATTACK_NAMES = {"noise": "Random noise", "fgsm": "FGSM", "pgd": "PGD"}
_RADIUS = PlotAxis("Radius of the attack")
_MODEL = PlotAxis("Model", AxisScale.CATEGORICAL)
_AUROC = PlotAxis("AUROC")
_CHANCE = 0.5  # the AUROC of guessing


def analyse(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("method", "config"):
        models = case.models()
        plain = next((model for model in models if model.variant.deterministic), None)
        for model in models:
            yield _pgd_beats_noise(model)
            if model.variant.deterministic:
                continue
            yield _uncertainty_rises(model)
            if plain:
                yield from _robustness(model, plain)
                yield from _detection(model, plain)
        yield from _attack_series(plain or models[0])
        yield from _model_series(case, models)


def _by_radius(model: Case, metric: str, attack: str = "pgd") -> pd.DataFrame:
    """The metric on test rows as [replicate, radius]. The first radius is 0."""
    return model.table("test", metric, "radius", attack=attack)


def _mean_over_radii(model: Case, metric: str, attack: str = "pgd") -> pd.Series:
    return _by_radius(model, metric, attack).iloc[:, 1:].mean(axis=1)


def _targeted(model: Case, metric: str) -> pd.Series:
    return model.table("test", metric, "variant", attack="targeted").iloc[:, 0]


def _ood_auroc(model: Case) -> pd.Series:
    return model.table("ood", "detection", "variant").iloc[:, 0]


def _risk_added_by_pgd(model: Case) -> pd.Series:
    """The clean risk is subtracted, or else a model would seem robust for being accurate."""
    return _mean_over_radii(model, "risk") - _by_radius(model, "risk")[0]


def _pgd_beats_noise(model: Case) -> Finding:
    name = f"the {model.model_name}" if model.variant.deterministic else model.model_name
    return model.higher_risk(
        "attacks_beat_noise",
        risk=_mean_over_radii(model, "risk", "pgd"),
        subject=f"of {name} under PGD, averaged over the radii,",
        baseline=_mean_over_radii(model, "risk", "noise"),
        baseline_subject="under random noise",
    )


def _uncertainty_rises(model: Case) -> Finding:
    disagreement = _by_radius(model, "disagreement")
    means, largest = disagreement.mean(), disagreement.columns[-1]
    peak = ""
    if 0 < means.idxmax() < largest:
        peak = f" On average they disagree most at radius {means.idxmax():g}."
    effect = ratio(disagreement[largest], disagreement[0], model.alpha)
    return model.finding(
        "uncertainty_rises_with_attack_strength",
        effect,
        f"under PGD at radius {largest:g}, the draws of {model.model_name} disagree {effect} times"
        f" as much as on clean rows.{peak}",
    )


def _robustness(model: Case, plain: Case) -> Iterator[Finding]:
    adds_less_error = model.higher_risk(
        "bayesian_is_more_robust",
        risk=_risk_added_by_pgd(plain),
        subject="added by PGD for the plain network, averaged over the radii,",
        baseline=_risk_added_by_pgd(model),
        baseline_subject=f"added for {model.model_name}",
    )
    radius, plain_radius = _targeted(model, "smallest_radius"), _targeted(plain, "smallest_radius")
    effect = ratio(radius, plain_radius, model.alpha)
    needs_larger_radius = model.finding(
        "bayesian_needs_a_larger_perturbation",
        effect,
        f"a targeted attack needs {effect} times as large a radius for {model.model_name} as for"
        f" the plain network: {against(radius, plain_radius)} for the median row.",
    )
    # A constant prediction cannot be attacked, which is no evidence of robustness.
    unresponsive = sum((_targeted(each, "reached") <= 0.5).sum() for each in (model, plain))
    for finding in (adds_less_error, needs_larger_radius):
        if unresponsive:
            note = (
                f"In {unresponsive} of {2 * len(radius)} fits the targeted attack fails on most"
                " rows, as it would for a constant prediction, so this shows no robustness."
            )
            yield mark_inconclusive(finding, note)
        else:
            yield finding


def _detection(model: Case, plain: Case) -> Iterator[Finding]:
    def finding(
        name: str, rows: str, auroc: pd.Series, plain_auroc: pd.Series, ood: bool = False
    ) -> Finding:
        effect = difference(auroc - plain_auroc, RATE_MARGIN, model.alpha)
        found = model.finding(
            name,
            effect,
            f"the AUROC of the uncertainty of {model.model_name}, for {rows} rows against clean"
            f" ones, is {auroc.mean():.3f}, and differs from the plain network's"
            f" {plain_auroc.mean():.3f} by {effect}.",
            ood=ood,
        )
        if auroc.mean() <= _CHANCE and effect.estimate.verdict is Verdict.SUPPORTED:
            return mark_inconclusive(found, "Neither does better than chance.")
        return found

    yield finding(
        "bayesian_detects_attacks_better",
        rows="attacked",
        auroc=_mean_over_radii(model, "detection"),
        plain_auroc=_mean_over_radii(plain, "detection"),
    )
    yield finding(
        "bayesian_detects_outliers_better",
        rows="out-of-distribution",
        auroc=_ood_auroc(model),
        plain_auroc=_ood_auroc(plain),
        ood=True,
    )


def _attack_series(model: Case) -> Iterator[Series]:
    title = f"each attack on {model.model_name}"
    panel = Panel(model, "attack_kinds", title, _RADIUS, risk_axis(model))
    for attack, name in _ATTACK_NAMES.items():
        yield panel.line(name, _by_radius(model, "risk", attack))


def _model_series(case: Case, models: list[Case]) -> Iterator[Series]:
    def against_radius(panel: Panel, metric: str) -> list[Series]:
        return [panel.line(model.model_name, _by_radius(model, metric)) for model in models]

    panel = Panel(case, "attacks", "PGD on each model", _RADIUS, risk_axis(case))
    yield from against_radius(panel, "risk")

    label = "Mutual information" if case.classifies else "Standard deviation of the draws"
    panel = Panel(case, "attack_uncertainty", "disagreement under PGD", _RADIUS, PlotAxis(label))
    yield from against_radius(panel, "disagreement")

    panel = Panel(case, "attack_uncertainty", "detecting PGD", _RADIUS, _AUROC)
    yield from against_radius(panel, "detection")
    yield panel.reference("Chance", y=_CHANCE)

    panel = Panel(case, "attacks", "smallest targeted attack", _MODEL, PlotAxis("Median radius"))
    for position, model in enumerate(models):
        yield panel.line(model.model_name, _targeted(model, "smallest_radius").to_frame(position))

    panel = Panel(case, "attack_uncertainty", "detecting ood rows", _MODEL, _AUROC)
    for position, model in enumerate(models):
        yield panel.line(model.model_name, _ood_auroc(model).to_frame(position))
    yield panel.reference("Chance", y=_CHANCE)
