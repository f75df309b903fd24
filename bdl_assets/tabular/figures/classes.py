"""A classifier's confusion matrix, its reliability beside the baselines', and its sets' sizes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.class_check import CONFUSION, RELIABILITY
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import PREDICTORS, labels_of

_MAX_CLASSES = 30  # whose names and counts have room


def read(source: Source) -> list[str]:
    of_model = f"FROM class_predictions\nWHERE {source.in_study} AND predictor = 'model'"
    source.query("confusion", CONFUSION.format(in_study=source.in_study))
    source.query("reliability", RELIABILITY.format(in_study=source.in_study))
    source.query("sizes", f"SELECT set_size, count(*) AS n\n{of_model}\nGROUP BY ALL\nORDER BY ALL")
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    if data["confusion"].empty:
        return canvas.message(NO_MODEL)
    side = 2.2 + 0.3 * min(data["confusion"]["label"].nunique(), _MAX_CLASSES)
    figure = Figure(figsize=(max(7.5, side + 1), side + 3.2), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(side, 3.2))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    confusion, (reliability, sizes) = above.subplots(), below.subplots(1, 2, width_ratios=(3, 2))
    _draw_confusion(confusion, data["confusion"])
    ends = data["reliability"][["confidence", "accuracy"]].min(axis=None), 1
    reliability.plot(ends, ends, color="0.2", lw=0.8)
    others = iter([canvas.ORANGE, "0.55"])
    for name, rows in data["reliability"].groupby("predictor"):
        colour = canvas.BLUE if name == "model" else next(others)
        label = PREDICTORS[str(name)].removeprefix("the ")
        reliability.plot(rows["confidence"], rows["accuracy"], "o-", c=colour, ms=3, label=label)
    reliability.set(xlabel="Probability of the likeliest class", ylabel="How often it was right")
    shares = data["sizes"]["n"] / data["sizes"]["n"].sum()
    sizes.bar(data["sizes"]["set_size"], shares, color=canvas.BLUE)
    sizes.set(xlabel="Classes in the 90% set", ylabel="Share of rows")
    sizes.set_xlim(0.4, max(2, data["sizes"]["set_size"].max()) + 0.6)
    sizes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axis in (reliability.xaxis, reliability.yaxis, sizes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    reliability.set_title("B   Reliability", loc="left")
    sizes.set_title("C   Set sizes", loc="left")
    reliability.legend()
    return figure


def _draw_confusion(axes: Axes, table: pd.DataFrame) -> None:
    labels = list(dict.fromkeys([*table["label"], *table["predicted"]]))
    counts, weights = (
        table.pivot(index="label", columns="predicted", values=name)
        .reindex(index=labels, columns=labels)
        .fillna(0)
        .to_numpy()
        for name in ("n", "weight")
    )
    shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MAX_CLASSES])
    counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    names = list(labels_of([labels[at] for at in shown], 24).values())
    upright = len(names) * max(map(len, names)) > 60
    axes.set_xticks(range(len(names)), names, rotation=90 if upright else 0, size=9)
    axes.set_yticks(range(len(names)), names, size=9)
    axes.set(xlabel="Likeliest class", ylabel="True class")
    some = f", of the {len(shown)} commonest of {len(labels)} classes"
    axes.set_title(f"A   Confusion, in rows{some if len(shown) < len(labels) else ''}", loc="left")
    size = 9 if len(names) * len(f"{counts.max():,.0f}") <= 60 else 6
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "0.1"
        text = f"{counts[row, column]:,.0f}"
        axes.text(column, row, text, ha="center", va="center", size=size, c=colour)
