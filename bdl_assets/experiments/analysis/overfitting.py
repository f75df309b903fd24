"""When fitting the training rows better predicts worse (Hartmann and Richter, Figs 2 to 5)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import (
    allow_for_censoring,
    at_selected,
    ratio,
    share_near_one,
    usually_selected,
)
from bdl_assets.experiments.analysis.series import (
    INPUT,
    OUTPUT,
    STEPS,
    WIDTH,
    AxisScale,
    Panel,
    PlotAxis,
    Series,
    risk_axis,
)
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import Verdict

INTERPOLATION_RISK = 0.01  # a network interpolates below this share of the noise's variance
_OPTIMISERS = {"sgd": "plain gradient steps", "adam": "Adam"}
_SELECTED = "Chosen on validation rows"
_PARAMETERS = PlotAxis("Parameters", AxisScale.LOG)
_BATCH_SIZE = PlotAxis("Batch size", AxisScale.LOG)


def _risks(case: Case, axis: str) -> list[pd.DataFrame]:
    return [case.table(split, "risk", axis) for split in ("train", "validation", "test")]


def _risk_lines(panel: Panel, train: pd.DataFrame, test: pd.DataFrame) -> Iterator[Series]:
    yield panel.line("Training", train)
    yield panel.line("Test", test)
    if not panel.case.classifies:
        yield panel.reference("Bayes risk", y=panel.case.bayes_risk)


def capacity(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("width"):
        train, validation, test = _risks(case, "width")
        narrowest, widest = train.columns[[0, -1]]
        for name, width in (("too_small_underfits", narrowest), ("too_large_overfits", widest)):
            finding = case.higher_risk(
                name,
                risk=test[width],
                subject=f"on test rows at width {width}",
                baseline=at_selected(test, validation),
                baseline_subject="at the width that validation rows choose",
            )
            training = (
                f"Their mean training errors are {train[width].mean():.3g} and"
                f" {at_selected(train, validation).mean():.3g}."
            )
            finding = replace(finding, statement=f"{finding.statement} {training}")
            yield allow_for_censoring(finding, censored=usually_selected(width, validation))
        selected = validation.iloc[0].idxmin()  # the curves are the first replicate's
        shown = {"narrowest": narrowest, "best on validation rows": selected, "widest": widest}
        for title, width in shown.items():
            panel = Panel(case, "capacity", f"{title}, width {width}", INPUT, OUTPUT)
            yield from panel.curves("Network", case.where(width=width))
        panel = Panel(case, "capacity", "all replicates", WIDTH, risk_axis(case))
        yield from _risk_lines(panel, train, test)
        yield panel.reference(_SELECTED, x=validation.mean().idxmin())


def training_time(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("steps"):
        train, validation, test = _risks(case, "steps")
        longest, median_stop = test.columns[-1], np.median(validation.idxmin(axis=1))
        finding = case.higher_risk(
            "early_stopping_helps",
            risk=test[longest],
            subject=f"on test rows after {longest:,} steps",
            baseline=at_selected(test, validation),
            baseline_subject="where validation rows stop the training"
            f" (after {median_stop:,.0f} in the median)",
        )
        yield allow_for_censoring(finding, censored=usually_selected(longest, validation))
        panel = Panel(case, "training_time", "", STEPS, risk_axis(case))
        yield from _risk_lines(panel, train, test)
        yield panel.reference(_SELECTED, x=validation.mean().idxmin())


def random_labels(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("steps", "random_labels"):
        longest = case.values("steps")[-1]
        train, _, test = _risks(case.where(random_labels=True), "steps")
        memorised = share_near_one(1 - train[longest], case.alpha)
        yield case.finding(
            "random_labels_are_memorised",
            memorised,
            f"after {longest:,} steps, {memorised} of random training labels are reproduced, and"
            f" {1 - test[longest].mean():.1%} of test images are classified correctly.",
        )
        for is_random, title in ((False, "true labels"), (True, "random labels")):
            train, _, test = _risks(case.where(random_labels=is_random), "steps")
            panel = Panel(case, "random_labels", title, STEPS, risk_axis(case))
            yield from _risk_lines(panel, train, test)


def double_descent(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("width"):
        train, validation, test = _risks(case, "parameters")
        panel = Panel(case, "double_descent", "", _PARAMETERS, risk_axis(case))
        yield from _risk_lines(panel, train, test)
        yield panel.reference("As many parameters as points", x=case.values("train_size")[0])
        interpolates = train.median() < INTERPOLATION_RISK * case.bayes_risk
        if interpolates.any():
            yield panel.reference("Interpolation threshold", x=interpolates.idxmax())
            note = f"Interpolation begins at {interpolates.idxmax():,} parameters."
        else:
            note = "No network interpolates."
        yield from _descents(case, np.log(validation).mean(), test, note)


def _descents(
    case: Case, validation: pd.Series, test: pd.DataFrame, note: str
) -> Iterator[Finding]:
    """Validation error locates the peak. Each slope is a paired test, and the weakest decides."""
    smallest, largest = validation.index[[0, -1]]
    peak = validation.iloc[1:-1].idxmax()
    before_peak = validation.loc[: peak - 1]

    def slope(label: str, top: int, bottom: int) -> Finding:
        effect = ratio(test[top], test[bottom], case.alpha)
        statement = f"test error at {top:,} parameters is {effect} times that at {bottom:,}."
        return case.finding("double_descent", effect, f"where {label} should be, {statement}")

    def strength(finding: Finding) -> tuple[bool, float]:
        return finding.estimate.verdict is not Verdict.NOT_SUPPORTED, finding.estimate.low

    sides = [
        slope("the rise", top=peak, bottom=before_peak.idxmin()),
        slope("the second descent", top=peak, bottom=largest),
    ]
    weaker = min(sides, key=strength)
    yield replace(
        weaker,
        name="error_peaks_at_a_middle_size",
        statement=f"{weaker.statement} Of the two sides that a peak needs, this is the weaker."
        f" {note}",
    )
    if len(before_peak) > 1:
        first = slope("the first descent", top=smallest, bottom=before_peak.iloc[1:].idxmin())
        yield min([first, *sides], key=strength)


def batch_size(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("batch_size"):
        excess = case.table("test", "excess_risk", "batch_size")
        train = case.table("train", "risk", "batch_size")
        optimiser = _OPTIMISERS[case.values("optimiser")[0]]
        small, large = excess.columns[[0, -1]]
        effect = ratio(excess[large], excess[small], case.alpha)
        yield case.finding(
            "small_batches_regularise",
            effect,
            f"under {optimiser}, the error against the signal is {effect} times as large with"
            f" batches of {large:,} as with batches of {small:,}. Their training errors are"
            f" {train[large].mean():.3g} and {train[small].mean():.3g}.",
        )
        for size in (large, small):
            title = f"{optimiser}, batches of {size:,}"
            if size >= case.values("train_size")[0]:
                title += " (all points)"
            panel = Panel(case, "batch_size", title, INPUT, OUTPUT)
            yield from panel.curves("Network", case.where(batch_size=size))
        title = f"{optimiser}, all replicates"
        panel = Panel(case, "batch_size", title, _BATCH_SIZE, risk_axis(case))
        yield panel.line("Training", train)
        yield panel.line("Against the true signal", excess)
