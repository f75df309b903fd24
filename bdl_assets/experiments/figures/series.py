"""Any figure of an experiment, from its rows of `series`."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source
from bdl_assets.reporting.figure import Tables
from bdl_assets.reporting.figure import literal

MOST_PANELS = 12
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_GREY = ("True signal", "Training points")
_LOG_X = ("Width", "Training points", "Steps", "Parameters", "Batch size")
_LOG_Y = ("Mean squared error", "Error against the signal", "Training points")


def read(source: Source) -> list[str]:
    own = f"FROM series WHERE {source.in_study} AND figure = {literal(source.figure)}"
    source.query("series", f"SELECT * EXCLUDE (study, figure)\n{own}\nORDER BY position")
    rows = source.connection.sql(
        f"""SELECT DISTINCT fit_id FROM measurements
        WHERE {source.in_study} AND experiment IN (SELECT experiment {own}) ORDER BY ALL"""
    )
    return [fit_id for (fit_id,) in rows.fetchall()]


def draw(data: Tables) -> Figure:
    panels = list(data["series"].groupby(["experiment", "panel", "x_name"], sort=False))
    if not panels:
        return canvas.message("Nothing to draw yet: no replicate has been measured in full.")
    shown = [rows for _, rows in panels[:MOST_PANELS]]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    lines, scale = -(-len(shown) // columns), {1: 1.6, 2: 1.2, 3: 1.0}[columns]
    size = (3.7 * scale * columns, 3.0 * scale * lines + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    names = data["series"].query("style != 'reference'")
    names = names.sort_values("style", ascending=False, kind="stable")["line"].unique()
    colours = dict(zip([n for n in names if n not in _GREY], np.resize(_COLOURS, 99), strict=False))
    alike: dict[str, Any] = {}
    for number, rows in enumerate(shown):
        first = rows.iloc[0]
        scale_of = first["y_name"] + first["experiment"] + first["x_name"]
        axes = figure.add_subplot(lines, columns, number + 1, sharey=alike.get(scale_of))
        alike[scale_of] = axes
        title = f"{chr(ord('A') + number)}   {first['panel']}" if shown[1:] else first["panel"]
        axes.set_title(textwrap.fill(title, int(46 * scale), max_lines=3), loc="left")
        axes.set(xlabel=first["x_name"], ylabel=first["y_name"])
        _plot(axes, rows, colours)
        _scale(axes, rows, data["series"].merge(rows[["experiment", "x_name", "y_name"]][:1]))
    note = "Shading and bars span one standard error over replicates." * any(
        (rows["style"] == "line").any() for rows in shown
    )
    left_out = f" Showing {len(shown)} of {len(panels)} panels." * (len(panels) > len(shown))
    canvas.footnote(figure, note + left_out)
    canvas.legend(figure, 3 if columns == 1 else 5)
    return figure


def _plot(axes: Any, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    marks = iter(np.resize(["--", ":", "-."], len(rows)))
    for (name, style), own in rows.groupby(["line", "style"], sort=False):
        x, y, low, high = own[["x", "y", "low", "high"]].to_numpy(float, na_value=np.nan).T
        look = {"color": colours.get(name, "0.45"), "label": name}
        if style == "reference":
            rule, at = (axes.axhline, y) if np.isnan(x[0]) else (axes.axvline, x)
            rule(at[0], ls=next(marks), lw=1, **look)
        elif style == "points":
            axes.plot(x, y, "o", ms=3, mew=0, zorder=3, color="0.15", label=name)
        elif len(own) == 1:
            axes.errorbar(x, y, high - y, marker="o", ms=5, **look)
        else:
            axes.plot(x, y, marker="o" * (style == "line"), ms=2.5, **look)
            axes.fill_between(x, low, high, color=look["color"], alpha=0.2, lw=0)


def _scale(axes: Any, rows: pd.DataFrame, alike: pd.DataFrame) -> None:
    x_name, y_name = rows[["x_name", "y_name"]].iloc[0]
    xs = sorted(set(rows.loc[rows["style"] == "line", "x"]))
    if x_name in _LOG_X:
        axes.set_xscale("log")
        scales.label(axes.xaxis, scales.spaced_log(xs, 7))
    elif x_name == "Model":
        axes.set(xticks=[], xlim=(-0.7, xs[-1] + 0.7))
    else:
        axes.locator_params("x", nbins=5)
    if y_name in _LOG_Y:
        low, high = scales.log_range(alike["y"], alike["high"], margin=0.04)
        scales.log_y(axes, (max(low, high * 1e-4), high))  # an exact fit would flatten the rest
    elif "Bayes" in y_name:
        axes.set_yscale("symlog", linthresh=0.1)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y")
