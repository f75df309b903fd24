"""What a figure plots: panels, their axes, and the series that the table `series` stores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bdl_assets.experiments.analysis.case import Case

_SIGNAL_POINTS = 200  # about this many test points trace the true signal


class AxisScale(StrEnum):
    LINEAR = "linear"
    LOG = "log"
    SYMLOG = "symlog"  # logarithmic, but linear near zero
    CATEGORICAL = "categorical"  # positions 0, 1, 2 and so on, which the legend names


class SeriesStyle(StrEnum):
    LINE = "line"  # means over replicates, within one standard error
    CURVE = "curve"  # a function of one input
    POINTS = "points"
    REFERENCE = "reference"  # a horizontal or a vertical rule


class SeriesRole(StrEnum):
    RESULT = "result"  # drawn in colour
    CONTEXT = "context"  # drawn in grey


@dataclass(frozen=True)
class PlotAxis:
    label: str
    scale: AxisScale = AxisScale.LINEAR


INPUT, OUTPUT = PlotAxis("x"), PlotAxis("y")
WIDTH = PlotAxis("Width", AxisScale.LOG)
STEPS = PlotAxis("Steps", AxisScale.LOG)
TRAINING_POINTS = PlotAxis("Training points", AxisScale.LOG)


def risk_axis(case: Case) -> PlotAxis:
    if case.classifies:
        return PlotAxis("Error rate")
    return PlotAxis("Mean squared error", AxisScale.LOG)


@dataclass(frozen=True, eq=False)
class Series:
    """One entry of a panel's legend. NaN stands for a coordinate that it lacks."""

    panel: "Panel"
    name: str
    style: SeriesStyle
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike = np.nan
    high: ArrayLike = np.nan
    role: SeriesRole = SeriesRole.RESULT

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row of `series` for each point."""
        panel = self.panel
        labels = {
            "experiment": panel.case.experiment.name,
            "figure": panel.figure,
            "panel": panel.case.titled(panel.title),
            "x_name": panel.x.label,
            "y_name": panel.y.label,
            "x_scale": panel.x.scale.value,
            "y_scale": panel.y.scale.value,
            "line": self.name,
            "style": self.style.value,
            "role": self.role.value,
        }
        points = np.array(np.broadcast_arrays(self.x, self.y, self.low, self.high), float).T
        return [labels | {"x": x, "y": y, "low": low, "high": high} for x, y, low, high in points]


@dataclass(frozen=True, eq=False)
class Panel:
    case: Case
    figure: str
    title: str
    x: PlotAxis
    y: PlotAxis

    def line(self, name: str, table: pd.DataFrame) -> Series:
        """The mean and the standard error of a table that is [replicate, x]."""
        mean, error = table.mean(), table.sem()
        return Series(
            self, name, SeriesStyle.LINE, table.columns, mean, low=mean - error, high=mean + error
        )

    def reference(self, name: str, *, x: float = np.nan, y: float = np.nan) -> Series:
        """A vertical rule at x, or a horizontal one at y."""
        return Series(self, name, SeriesStyle.REFERENCE, [x], [y], role=SeriesRole.CONTEXT)

    def curves(self, name: str, cell: Case, *, prior: bool = False) -> Iterator[Series]:
        """The first replicate of one cell: the signal, the training points and the prediction.

        With `prior`, the prediction is the prior's, and the training points are left out.
        """
        rows = cell.measurements
        rows = rows[(rows["replicate"] == 0) & rows["x"].notna()]
        if rows.empty:
            return
        points = cell.points[cell.points["dataset"] == rows["dataset"].iloc[0]]
        train, test = points[points["split"] == "train"], points[points["split"] == "test"]
        test = test.iloc[:: 1 + len(test) // _SIGNAL_POINTS]
        role = SeriesRole.CONTEXT
        yield Series(self, "True signal", SeriesStyle.CURVE, test["x"], test["signal"], role=role)
        curve = rows.pivot(index="x", columns="metric", values="value")
        if prior:
            mean, std = curve["prior_mean"], curve["prior_std"]
        else:
            mean, std = curve["mean"], curve["std"]
            x, y = train["x"], train["y"]
            yield Series(self, "Training points", SeriesStyle.POINTS, x, y, role=role)
        low, high = mean - 2 * std, mean + 2 * std
        yield Series(self, name, SeriesStyle.CURVE, curve.index, mean, low=low, high=high)


def series_frame(series: Iterable[Series]) -> pd.DataFrame:
    """The rows of `series`, numbered in the order of drawing."""
    rows = [row for each in series for row in each.rows]
    return pd.DataFrame(rows).rename_axis("position").reset_index()
