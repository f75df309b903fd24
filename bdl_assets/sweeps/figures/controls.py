"""Test L1 against depth, for each value of each swept setting."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS

MOST_SETTINGS = 5


def read(source: Source) -> list[str]:
    source.query(
        "curves",
        f"""
SELECT method, key, value, variant, width, depth,
  geomean(validation_l1) AS validation_l1, geomean(test_l1) AS test_l1
FROM architectures JOIN studies USING (study) JOIN (
  FROM settings QUALIFY count(DISTINCT value) OVER (PARTITION BY study, method, key) > 1
) USING (study, method, variant)
WHERE {source.in_study} AND width IN (widths[1], widths[-1])
GROUP BY method, key, value, variant, width, depth
ORDER BY method, key, try_cast(value AS DOUBLE), value, variant, width, depth""",
    )
    return source.fits_behind("curves", "method, variant, width, depth")


def draw(data: Tables) -> Figure:
    table = data["curves"]
    if table.empty:
        return canvas.message(NO_USABLE_FITS)
    swept = list(table.groupby(["method", "key"]))
    shown, widths = swept[:MOST_SETTINGS], sorted(set(table["width"]))
    size = (min(11, 4 + 2.2 * len(shown)), 1.3 + 2.6 * len(widths))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(widths), len(shown), sharex=True, sharey=True, squeeze=False)
    depths = sorted(set(table["depth"]))
    limits = scales.log_range(table["test_l1"], margin=0.06)

    for column, ((method, key), rows) in zip(grid.T, shown, strict=True):
        values = list(rows["value"].unique())
        colours = dict(
            zip(values, colormaps["plasma"](np.linspace(0, 0.8, len(values))), strict=True)
        )
        for axes, width in zip(column, widths, strict=True):
            scales.log_y(axes, limits)
            for value, value_rows in rows[rows["width"] == width].groupby("value", sort=False):
                _curves(axes, value_rows, colours[value], value)
        name = f"{method}: {key}" if table["method"].nunique() > 1 else key
        column[0].legend(
            title=textwrap.fill(name, 30),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=min(len(values), 3),
            fontsize=8,
            handlelength=1,
            columnspacing=0.8,
            handletextpad=0.4,
        )
        column[-1].set_xlabel("Depth (hidden layers)")
        scales.set_tick_labels(
            column[-1].xaxis, list(scales.thin_ticks(depths, depths, 15).values())
        )
    for axes, width in zip(grid[:, 0], widths, strict=True):
        axes.set_ylabel(f"Test L1 at width {width} (log scale)")
    if len(shown) < len(swept):
        canvas.footnote(figure, f"Showing {len(shown)} of {len(swept)} swept settings.")
    return figure


def _curves(axes: Axes, rows: pd.DataFrame, colour: np.ndarray, name: str) -> None:
    lines = rows.pivot(index="depth", columns="variant", values="test_l1")
    axes.plot(lines.index, lines.to_numpy(), c=colour, lw=0.5, alpha=0.25)
    mean = np.exp(
        np.log(rows.set_index("depth")[["validation_l1", "test_l1"]]).groupby("depth").mean()
    )
    axes.plot(mean["test_l1"], c=colour, lw=2, zorder=3, label=name)
    best = mean["validation_l1"].idxmin()
    axes.plot(best, mean.loc[best, "test_l1"], **canvas.DOT)
