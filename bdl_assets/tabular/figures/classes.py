"""A classifier's confusion matrix, its reliability beside the baselines', and its sets' sizes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.wording import shortened
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import PREDICTORS

_MAX_NAMED, _MAX_COUNTED = 35, 8  # classes for which names, and counts, have room


def read(source: Source) -> list[str]:
    of_model = f"FROM class_predictions\nWHERE {source.in_study} AND predictor = 'model'"
    source.query(
        "confusion",
        f"""
SELECT label, predicted, count(*) AS n, sum(weight)::FLOAT AS weight
{of_model}
GROUP BY label, predicted
ORDER BY try_cast(label AS DOUBLE), label, predicted""",
    )
    source.query(
        "reliability",
        f"""
SELECT predictor, eighth, count(*) AS n, weighted_avg(confidence, weight)::FLOAT AS confidence,
    weighted_avg((label = predicted)::INT, weight)::FLOAT AS accuracy
FROM (
    SELECT *, ntile(8) OVER (PARTITION BY predictor ORDER BY confidence, row) AS eighth
    FROM class_predictions WHERE {source.in_study}
)
GROUP BY ALL
ORDER BY ALL""",
    )
    source.query("sizes", f"SELECT set_size, count(*) AS n\n{of_model}\nGROUP BY ALL\nORDER BY ALL")
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    if data["confusion"].empty:
        return canvas.message(NO_MODEL)
    figure = Figure(figsize=(11.5, 4.6), layout="constrained")
    confusion, reliability, sizes = figure.subplots(1, 3, width_ratios=(1.1, 1, 0.6))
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
    titles = ("A   Confusion", "B   Reliability", "C   Set sizes")
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title, loc="left")
    canvas.legend(figure)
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
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    names = [shortened(label, 18) for label in labels] if len(labels) <= _MAX_NAMED else []
    size = 9 if len(labels) <= _MAX_COUNTED else 5.5
    axes.set_xticks(range(len(names)), names, rotation=90 if len(labels) > 3 else 0, size=size)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.set(xlabel="Likeliest class", ylabel="True class")
    if len(labels) <= _MAX_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "0.1"
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", size=8, c=colour)
