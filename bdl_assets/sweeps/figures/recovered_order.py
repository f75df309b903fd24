"""The order that a network recovers, and the error of its coefficients."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bdl_assets.core.formatting import count
from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS


def read(source: Source) -> list[str]:
    source.query(
        "orders",
        f"""
SELECT dataset, method, variant, width, depth, replicate, poly_order, value AS recovered_order
FROM scores JOIN recommendations USING (study, {cells.CELL})
WHERE {cells.metric_sql(source, "recovered_order", "test")} AND rule = 'best' AND value IS NOT NULL
ORDER BY ALL""",
    )
    source.query(
        "coefficient_errors",
        f"""
SELECT dataset, method, variant, width, depth, poly_order, mean, stderr, n
FROM landscape JOIN (
  FROM architectures
  WHERE {source.in_study}
  QUALIFY row_number() OVER (
    PARTITION BY dataset, method, variant, width ORDER BY excess, depth) = 1
) USING (study, {cells.CELL})
WHERE {cells.metric_sql(source, "coefficient_error", "test")} AND mean > 0
ORDER BY ALL""",
    )
    return source.fits_behind("coefficient_errors", "dataset, method, variant, width, depth")


def draw(data: Tables) -> Figure:
    if data["orders"].empty or data["coefficient_errors"].empty:
        return canvas.message(NO_USABLE_FITS)
    figure = Figure(figsize=(9.5, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    _orders(left, data["orders"])
    _errors(right, data["coefficient_errors"])
    cases = len(data["orders"].drop_duplicates(["dataset", "method", "variant"]))
    canvas.footnote(
        figure,
        f"Pooled over {count(cases, 'combination')} of dataset and model. On the right, a thin "
        "line is one of them, and a thick line the median for an order.",
    )
    return figure


def _orders(axes: Axes, fits: pd.DataFrame) -> None:
    shares = (
        fits.groupby("poly_order")["recovered_order"].value_counts(normalize=True).reset_index()
    )
    exact = shares["poly_order"] == shares["recovered_order"]
    for rows, colour in ((shares[exact], canvas.BLUE), (shares[~exact], canvas.ORANGE)):
        axes.scatter(
            rows["poly_order"], rows["recovered_order"], 220 * rows["proportion"], colour, lw=0
        )
    ends = [fits["poly_order"].min() - 1, fits["poly_order"].max() + 1]
    axes.plot(ends, ends, c="0.6", lw=0.8, zorder=0)
    axes.set(xlabel="True order", ylabel="Recovered order", xticks=sorted(set(fits["poly_order"])))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    axes.set_title("A   Order of the best architecture", loc="left")
    hits = (fits["poly_order"] == fits["recovered_order"]).sum()
    canvas.corner_text(axes, f"exact in {hits:,} of {count(len(fits), 'fit')}")


def _errors(axes: Axes, table: pd.DataFrame) -> None:
    colours = scales.line_colours(sorted(set(table["poly_order"].clip(1))))
    scales.log_y(axes, scales.log_range(table["mean"], margin=0.06))
    axes.set(xscale="log", xlim=scales.log_range(table["width"], margin=0.04))
    scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(sorted(set(table["width"])), 10))
    for order, rows in table.groupby("poly_order"):
        colour = colours.to_rgba(np.array([order or 1]))[0]
        lines = rows.pivot(index="width", columns=["dataset", "method", "variant"], values="mean")
        axes.plot(lines.index, lines.to_numpy(), c=colour, lw=0.5, alpha=0.35)
        axes.plot(lines.median(axis=1), "o-", c=colour, ms=3, lw=1.8, label=str(order))
    axes.set(xlabel="Width (log scale)", ylabel="Coefficient error (log scale)")
    axes.set_title("B   Error of the coefficients", loc="left")
    columns = 1 + table["poly_order"].nunique() // 12
    axes.legend(title="Order", loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
