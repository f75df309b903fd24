"""Drawing any figure of an experiment from its rows of `series`."""

import math
import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.experiments.analysis.series import AxisScale, SeriesRole, SeriesStyle
from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, literal

MOST_PANELS = 12
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_GREY, _DARK_GREY = "0.45", "0.15"
_ZOOM_BY_COLUMNS = {1: 1.6, 2: 1.2, 3: 1.0}
_SHARED_Y = ["experiment", "x_name", "y_name"]  # panels that agree in these share a y axis


def read(source: Source) -> list[str]:
    of_figure = f"FROM series WHERE {source.in_study} AND figure = {literal(source.figure)}"
    source.query("series", f"SELECT * EXCLUDE (study, figure)\n{of_figure}\nORDER BY position")
    rows = source.connection.sql(
        f"""SELECT DISTINCT fit_id FROM measurements
        WHERE {source.in_study} AND experiment IN (SELECT experiment {of_figure}) ORDER BY ALL"""
    )
    return [fit_id for (fit_id,) in rows.fetchall()]


def draw(data: Tables) -> Figure:
    series = data["series"]
    panels = [rows for _, rows in series.groupby(["experiment", "panel", "x_name"], sort=False)]
    if not panels:
        return canvas.message("Nothing to draw yet: no replicate has been measured in full.")
    shown = panels[:MOST_PANELS]
    n_columns = 2 if len(shown) == 4 else min(len(shown), 3)
    n_rows, zoom = math.ceil(len(shown) / n_columns), _ZOOM_BY_COLUMNS[n_columns]
    size = (3.7 * zoom * n_columns, 3.0 * zoom * n_rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    colours = _colours(series)
    shared_axes: dict[tuple[str, ...], Axes] = {}
    for number, rows in enumerate(shown):
        first = rows.iloc[0]
        key = tuple(first[_SHARED_Y])
        axes = figure.add_subplot(n_rows, n_columns, number + 1, sharey=shared_axes.get(key))
        shared_axes[key] = axes
        letter = f"{chr(ord('A') + number)}   " if len(shown) > 1 else ""
        title = textwrap.fill(letter + first["panel"], int(46 * zoom), max_lines=3)
        axes.set_title(title, loc="left")
        axes.set(xlabel=first["x_name"], ylabel=first["y_name"])
        _plot(axes, rows, colours)
        _scale_x(axes, rows)
        _scale_y(axes, series.merge(rows[_SHARED_Y][:1]))
    notes = []
    if any((rows["style"] == SeriesStyle.LINE).any() for rows in shown):
        notes.append("Shading and bars span one standard error over replicates.")
    if len(panels) > len(shown):
        notes.append(f"Showing {len(shown)} of {len(panels)} panels.")
    canvas.footnote(figure, " ".join(notes))
    canvas.legend(figure, 3 if n_columns == 1 else 5)
    return figure


def _colours(series: pd.DataFrame) -> dict[str, str]:
    """A colour for each result's name, the same in every panel. Lines come before curves."""
    results = series[~series["role"].isin([SeriesRole.CONTEXT])]
    names = [
        name
        for style in (SeriesStyle.LINE, SeriesStyle.CURVE)
        for name in results.loc[results["style"] == style, "line"]
    ]
    return dict(zip(dict.fromkeys(names), cycle(_COLOURS)))


def _plot(axes: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    dashes = cycle(["--", ":", "-."])
    for (name, style), points in rows.groupby(["line", "style"], sort=False):
        x, y, low, high = points[["x", "y", "low", "high"]].to_numpy(float, na_value=np.nan).T
        options: dict[str, Any] = {"color": colours.get(name, _GREY), "label": name}
        if style == SeriesStyle.REFERENCE and np.isnan(x[0]):
            axes.axhline(y[0], ls=next(dashes), lw=1, **options)
        elif style == SeriesStyle.REFERENCE:
            axes.axvline(x[0], ls=next(dashes), lw=1, **options)
        elif style == SeriesStyle.POINTS:
            axes.plot(x, y, "o", ms=3, mew=0, zorder=3, color=_DARK_GREY, label=name)
        elif len(points) == 1:
            axes.errorbar(x, y, high - y, marker="o", ms=5, **options)
        else:
            axes.plot(x, y, marker="o" if style == SeriesStyle.LINE else "", ms=2.5, **options)
            axes.fill_between(x, low, high, color=options["color"], alpha=0.2, lw=0)


def _scale_x(axes: Axes, rows: pd.DataFrame) -> None:
    scale = AxisScale(rows["x_scale"].iloc[0])
    xs = sorted(set(rows.loc[rows["style"] == SeriesStyle.LINE, "x"]))
    if scale is AxisScale.LOG:
        axes.set_xscale("log")
        scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(xs, 7))
    elif scale is AxisScale.CATEGORICAL:
        axes.set(xticks=[], xlim=(-0.7, xs[-1] + 0.7))
    else:
        axes.locator_params("x", nbins=5)


def _scale_y(axes: Axes, rows: pd.DataFrame) -> None:
    """`rows` are those of all the panels that share this axis."""
    scale = AxisScale(rows["y_scale"].iloc[0])
    if scale is AxisScale.LOG:
        low, high = scales.log_range(rows["y"], rows["high"], margin=0.04)
        scales.log_y(axes, (max(low, high * 1e-4), high))  # an exact fit would flatten the rest
    elif scale is AxisScale.SYMLOG:
        axes.set_yscale("symlog", linthresh=0.1)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y")
