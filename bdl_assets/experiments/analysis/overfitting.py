"""When fitting the training rows better predicts worse (Hartmann and Richter, Figs 2 to 5)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import Case, Row, at_best, mostly_chosen, unless_bounded
from bdl_assets.experiments.analysis.panel import Panel
from bdl_assets.stats.bounds import ALPHA, MARGIN, NOT_SUPPORTED, Differences, verdict_of

INTERPOLATES = 0.01  # training risk, as a share of the noise's variance
_STEPS = {"sgd": "plain gradient steps", "adam": "Adam"}
_CHOSEN = "Chosen on validation rows"


def _risks(case: Case, axis: str) -> list[pd.DataFrame]:
    return [case.table(split, "risk", axis) for split in ("train", "validation", "test")]


def _risk_panel(case: Case, figure: str, axis: str, x_name: str, **marks: float) -> Iterator[Row]:
    title = "all replicates" * (figure == "capacity")
    (train, _, test), panel = _risks(case, axis), Panel(case, figure, title, x_name, case.risk_name)
    yield from panel.line("Training", train)
    yield from panel.line("Test", test)
    if not case.classifies:
        yield from panel.reference("Bayes risk", y=case.cells["bayes_risk"].iloc[0])
    for name, x in marks.items():
        yield from panel.reference(name, x=x)


def capacity(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("width"):
        train, validation, test = _risks(case, "width")
        narrowest, widest, good = train.columns[0], train.columns[-1], validation.mean().idxmin()
        for finding, width in (("too_small_underfits", narrowest), ("too_large_overfits", widest)):
            subject = f"on test rows at width {width}, whose training error is"
            subject += f" {train[width].mean():.3g},"
            other = (
                "at the width that validation rows choose"
                f", with a training error of {at_best(train, validation).mean():.3g}"
            )
            row = case.more_risk(finding, subject, other, test[width], at_best(test, validation))
            yield unless_bounded(row, mostly_chosen(width, validation))
        own = validation.iloc[0].idxmin()  # the curves are the first replicate's
        for name, width in (("narrowest", narrowest), ("its own choice", own), ("widest", widest)):
            panel = Panel(case, "capacity", f"{name}, width {width}", "x", "y")
            yield from panel.curve("Network", case.where(width=width))
        yield from _risk_panel(case, "capacity", "width", "Width", **{_CHOSEN: good})


def training_time(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("steps"):
        _, validation, test = _risks(case, "steps")
        last, stop = test.columns[-1], validation.mean().idxmin()
        typical = np.median(validation.idxmin(axis=1))
        row = case.more_risk(
            "early_stopping_helps",
            f"on test rows after {last:,} steps",
            f"where validation rows stop the training (after {typical:,.0f} in the median)",
            test[last],
            at_best(test, validation),
        )
        yield unless_bounded(row, mostly_chosen(last, validation))
        yield from _risk_panel(case, "training_time", "steps", "Steps", **{_CHOSEN: stop})


def random_labels(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("steps", "random_labels"):
        train, _, test = (t.iloc[:, -1] for t in _risks(case.where(random_labels=True), "steps"))
        learnt = Differences.of(1 - train.to_numpy())
        low, high = learnt.lower(ALPHA), np.minimum(learnt.upper(ALPHA), 1)
        row = {"effect": learnt.mean, "effect_low": low, "effect_high": high}
        verdict = verdict_of(bool(low > 1 - MARGIN), bool(high < 1 - MARGIN), learnt.n)
        yield case.finding(
            "random_labels_are_memorised",
            f"after {case.values('steps')[-1]:,} steps, {{}} of random training labels are"
            f" reproduced, and {1 - test.mean():.1%} of test images are classified rightly.",
            row | {"verdict": verdict, "replicates": learnt.n},
            "{:.1%}",
        )
        for shuffled, title in ((False, "true labels"), (True, "random labels")):
            train, _, test = _risks(case.where(random_labels=shuffled), "steps")
            panel = Panel(case, "random_labels", title, "Steps", case.risk_name)
            yield from panel.line("Training", train)
            yield from panel.line("Test", test)


def double_descent(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("width"):
        train, validation, test = _risks(case, "parameters")
        fitted = train.median() < INTERPOLATES * case.cells["bayes_risk"].iloc[0]
        marks = {"As many parameters as points": case.values("train_size")[0]}
        marks |= {"Interpolation threshold": fitted.idxmax()} if fitted.any() else {}
        yield from _risk_panel(case, "double_descent", "parameters", "Parameters", **marks)
        threshold = f"begins at {fitted.idxmax():,}" if fitted.any() else "is not reached"
        yield from _descents(case, np.log(validation).mean(), test, threshold)


def _descents(case: Case, chooser: pd.Series, test: pd.DataFrame, threshold: str) -> Iterator[Row]:
    """A shape is several paired tests, of which the weakest decides."""
    (smallest, largest), peak = chooser.index[[0, -1]], chooser.iloc[1:-1].idxmax()
    before = chooser.loc[: peak - 1]

    def over(high: int, low: int, what: str) -> Row:
        statement = f"{what}: test error at {high:,} parameters is {{}} times that at {low:,}."
        return case.ratio("double_descent", statement, test[high], test[low])

    def weakest(rows: list[Row]) -> Row:
        return min(rows, key=lambda row: (row["verdict"] != NOT_SUPPORTED, row["effect_low"]))

    sides = [over(peak, before.idxmin(), "the rise"), over(peak, largest, "the second descent")]
    row = weakest(sides)
    said = f"{row['statement']} That is the peak's lesser side. Interpolation {threshold}."
    yield row | {"finding": "error_peaks_at_a_middle_size", "statement": said}
    if len(before) > 1:
        yield weakest([over(smallest, before.iloc[1:].idxmin(), "the first descent"), *sides])


def batch_size(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("batch_size"):
        excess, train = (
            case.table("test", "excess_risk", "batch_size"),
            _risks(case, "batch_size")[0],
        )
        steps = _STEPS[case.values("optimiser")[0]]
        small, large = excess.columns[[0, -1]]
        yield case.ratio(
            "small_batches_regularise",
            f"under {steps}, the error against the signal is {{}} times"
            f" as large with batches of {large:,} as with batches of {small:,}. Their training"
            f" errors are {train[large].mean():.3g} and {train[small].mean():.3g}.",
            excess[large],
            excess[small],
        )
        for size in (large, small):
            whole = " (all points)" * (size >= case.values("train_size")[0])
            panel = Panel(case, "batch_size", f"{steps}, batches of {size:,}{whole}", "x", "y")
            yield from panel.curve("Network", case.where(batch_size=size))
        panel = Panel(case, "batch_size", f"{steps}, all replicates", "Batch size", case.risk_name)
        yield from panel.line("Training", train)
        yield from panel.line("Against the true signal", excess)
