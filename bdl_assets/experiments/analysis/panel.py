"""Rows of `series`: what one panel of a figure shows."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from bdl_assets.experiments.analysis.case import Case, Row


@dataclass(frozen=True)
class Panel:
    case: Case
    figure: str
    title: str
    x_name: str
    y_name: str

    def line(self, name: str, table: pd.DataFrame) -> Iterator[Row]:
        """From [replicate, x]."""
        for x, mean, error in zip(table.columns, table.mean(), table.sem(), strict=True):
            yield self._row(name, "line", x=x, y=mean, low=mean - error, high=mean + error)

    def reference(self, name: str, **place: float) -> Iterator[Row]:
        """At x, or at y."""
        yield self._row(name, "reference", **place)

    def curve(self, name: str, fit: Case, prefix: str = "") -> Iterator[Row]:
        """One cell's first replicate, over its signal and, unless it is the prior, its points."""
        rows = fit.rows[(fit.rows["replicate"] == 0) & fit.rows["x"].notna()]
        if rows.empty:
            return
        points = fit.points[fit.points["dataset"] == rows["dataset"].iloc[0]]
        known = points[points["split"] == "test"]
        for x, y in known[["x", "signal"]].to_numpy()[:: 1 + len(known) // 200]:
            yield self._row("True signal", "curve", x=x, y=y)
        for x, y in [] if prefix else points.loc[points["split"] == "train", ["x", "y"]].to_numpy():
            yield self._row("Training points", "points", x=x, y=y)
        along = rows.pivot(index="x", columns="metric", values="value")
        for x, mean, std in along[[f"{prefix}mean", f"{prefix}std"]].itertuples():
            yield self._row(name, "curve", x=x, y=mean, low=mean - 2 * std, high=mean + 2 * std)

    def _row(self, line: str, style: str, **values: float) -> Row:
        title = ": ".join(filter(None, [self.case.title, self.title]))
        return {
            **{"experiment": self.case.experiment.name, "figure": self.figure},
            **{"panel": title[:1].upper() + title[1:], "line": line, "style": style},
            **{"x_name": self.x_name, "y_name": self.y_name},
        } | {name: float(value) for name, value in values.items()}
