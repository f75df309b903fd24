"""What a model's study and its report add for each task. A subclass of a task has its parent's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import count, significant
from bdl_assets.models.tasks import ClassTask, NumberTask, Task
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.tabular.coverage_check import BY_CLASS


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    table: str  # of the warehouse, for the held-out rows
    omitted: tuple[str, ...] = ()  # the task's scores that this table has no column for
    figure: FigureSpec
    baselines: Literal["regressors", "classifiers"]
    regions: dict[str, str]  # the columns of that table within which coverage is checked, by title
    describe: Callable[[pd.DataFrame], Iterator[str]]  # the held-out intervals or sets


def report_of(task: Task) -> TaskReport:
    return next(_REPORTS[kind] for kind in type(task).mro() if kind in _REPORTS)


def _of_intervals(held_out: pd.DataFrame) -> Iterator[str]:
    y, lower, upper = held_out["y"], held_out["lower"], held_out["upper"]
    yield (
        f"Of the misses, {(y > upper).sum():,} lay above the interval and {(y < lower).sum():,}"
        f" below. The median width is {significant((upper - lower).median())}, and the CRPS"
        f" {significant(np.average(held_out['crps'], weights=held_out['weight']))}."
    )
    if on_ends := ((y == lower) | (y == upper)).sum():
        yield (
            f"In {count(on_ends, 'row')} the target is a lump on the interval's end. An interval"
            " holds all of a lump, and so more than its level."
        )


def _of_sets(held_out: pd.DataFrame) -> Iterator[str]:
    size, right = (
        np.average(values, weights=held_out["weight"])
        for values in (held_out["set_size"], held_out["label"] == held_out["predicted"])
    )
    yield (
        f"They have {size:.2f} classes on average. Each has the likeliest class, which alone is"
        f" right in {right:.1%}."
    )


_CLASSES = FigureSpec(
    name="classes",
    title="Classes and probabilities",
    description="All three are of held-out rows. A is shaded by the share of each true class. In B"
    " each point is an eighth of the rows, and calibrated probabilities lie on the diagonal.",
    module="bdl_assets.tabular.figures.classes",
)
_RESIDUALS = FigureSpec(
    name="residuals",
    title="Predictions and residuals",
    description="Held-out rows are grouped by their prediction, so that none is shown alone. In A"
    " the groups' mean targets should lie on the diagonal. In B, residuals are in the model's"
    " predictive standard deviations, and should spread by about 1 around zero. C compares"
    " the error on all held-out rows with the baselines'.",
    module="bdl_assets.tabular.figures.residuals",
    version=5,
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
