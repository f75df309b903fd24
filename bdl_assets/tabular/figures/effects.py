"""The partial dependence of a model's prediction on its main columns."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import labels_of


def read(source: Source) -> list[str]:
    source.query(
        "effects",
        f"""
SELECT input, kind, coalesce('class ' || label, 'the mean') AS line, value, written, mean,
    effects.low, effects.high
FROM effects JOIN importances USING (study, input)
WHERE {source.in_study}
ORDER BY importance DESC, input, label, value""",
    )
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    if (table := data["effects"]).empty:
        return canvas.message(NO_MODEL)
    by_input, of_mean = table.groupby("input", sort=False), table["line"][0] == "the mean"
    columns, lines = min(len(by_input), 3), math.ceil(len(by_input) / 3)
    figure = Figure(figsize=(max(6, 3.3 * columns), 0.4 + 2.8 * lines), layout="constrained")
    inputs, classes = labels_of(table["input"], 36), labels_of(table["line"], 30)
    for index, (name, rows) in enumerate(by_input):
        first = figure.axes[0] if index else None
        axes = figure.add_subplot(lines, columns, index + 1, sharey=first)
        for place, (line, curve) in enumerate(rows.groupby("line", sort=False)):
            _draw_curve(axes, curve, f"C{place}", classes[str(line)])
        axes.set_xlabel(inputs[str(name)])
        if not index % 3:
            axes.set_ylabel("Mean prediction" if of_mean else "Mean probability")
    if not of_mean:
        canvas.legend(figure)
    return figure


def _draw_curve(axes: Axes, curve: pd.DataFrame, colour: str, label: str) -> None:
    kind, labels = curve["kind"].iloc[0], labels_of(curve["written"], 16)
    written = [labels[text] for text in curve["written"]]
    if kind == "category":
        places = np.arange(len(curve))
        axes.vlines(places, curve["low"], curve["high"], color=colour, alpha=0.3, lw=6)
        axes.plot(places, curve["mean"], "o", c=colour, ms=4, label=label)
        axes.set_xticks(places, written, rotation=30, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(curve) - 0.5)
        return
    axes.fill_between(curve["value"], curve["low"], curve["high"], color=colour, alpha=0.3, lw=0)
    axes.plot(curve["value"], curve["mean"], ".-", c=colour, label=label)
    if kind != "number":
        axes.set_xticks(curve["value"].iloc[[0, -1]], [written[0], written[-1]])
