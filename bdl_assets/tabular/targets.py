"""What a model's study and its report add for each task. A subclass of a task has its parent's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import count, significant
from bdl_assets.models.tasks import ClassTask, NumberTask, Task
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.tabular.coverage_check import BY_CLASS, CoverageCheck


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    table: str  # of the warehouse, for the held-out rows
    omitted: tuple[str, ...] = ()  # the task's scores that this table has no column for
    figure: FigureSpec
    baselines: Literal["regressors", "classifiers"]
    regions: dict[str, str]  # the columns of that table within which coverage is checked, by title
    describe: Callable[[pd.DataFrame, CoverageCheck], Iterator[str]]  # the intervals or sets


def report_of(task: Task) -> TaskReport:
    return next(_REPORTS[kind] for kind in type(task).mro() if kind in _REPORTS)


def _of_intervals(held_out: pd.DataFrame, check: CoverageCheck) -> Iterator[str]:
    y, lower, upper = held_out["y"], held_out["lower"], held_out["upper"]
    yield (
        f"Of the misses, {(y > upper).sum():,} lay above the interval and {(y < lower).sum():,}"
        f" below. The median width is {significant((upper - lower).median())}, and the CRPS"
        f" {significant(np.average(held_out['crps'], weights=held_out['weight']))}."
    )
    if check.too_wide and (on_ends := ((y == lower) | (y == upper)).sum()):
        yield (
            f"In {count(on_ends, 'row')} the target lies on the interval's end. An interval holds"
            " all rows of a value that many share, and so more than its level."
        )


def _of_sets(held_out: pd.DataFrame, check: CoverageCheck) -> Iterator[str]:
    size = np.average(held_out["set_size"], weights=held_out["weight"])
    yield f"A set lists the classes that a row may have, {size:.2f} on average."
    if check.too_wide and (held_out["set_size"] == 1).mean() > 0.5:
        yield "Most have only the likeliest class and none can be empty, so they hold more."


_CLASSES = FigureSpec(
    name="classes",
    title="Classes and probabilities",
    description="All three are of held-out rows. A is shaded by the share of each true class. In B"
    " each point is an equal group of rows, and calibrated probabilities lie on the diagonal.",
    module="bdl_assets.tabular.figures.classes",
    version=2,
)
_RESIDUALS = FigureSpec(
    name="residuals",
    title="Predictions and residuals",
    description="Held-out rows are grouped by their prediction, so that none is shown alone. In A"
    " the groups' mean targets should lie on the diagonal. In B, residuals are in the model's"
    " predictive standard deviations, and should spread by about 1 around zero. C compares"
    " the error on all held-out rows with the baselines'.",
    module="bdl_assets.tabular.figures.residuals",
    version=6,
)
_REPORTS: dict[type, TaskReport] = {
    NumberTask: TaskReport(
        table="predictions",
        omitted=("covered",),
        figure=_RESIDUALS,
        baselines="regressors",
        regions={"the prediction": "mean", "its deviation": "std"},
        describe=_of_intervals,
    ),
    ClassTask: TaskReport(
        table="class_predictions",
        figure=_CLASSES,
        baselines="classifiers",
        regions={BY_CLASS: "label"},
        describe=_of_sets,
    ),
}
