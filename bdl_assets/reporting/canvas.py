"""What every figure shares: its style, its grid of titled panels, and its note on what is shown."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bdl_assets.core.formatting import count
from bdl_assets.reporting.source import Tables
from bdl_assets.reporting.wording import dataset_title, spaced_out
from bdl_assets.sweeps.figures.panels import each_panel

STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a `$` in a user's label is a dollar
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.35",
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "figure.constrained_layout.h_pad": 0.07,
}
MUTED = "0.35"
BLUE, ORANGE = "#0072b2", "#d55e00"
_MARK = {"ls": "", "mfc": "white", "mec": "0.1", "mew": 0.6, "zorder": 5}
DOT: dict[str, Any] = _MARK | {"marker": "o", "ms": 4}
STAR: dict[str, Any] = _MARK | {"marker": "*", "ms": 11}
CHOSEN, BEST = "Depth chosen on validation rows", "Best on validation rows"
NOTHING_SCORED = "Nothing to draw yet: no architecture has been scored on this metric and split."
NO_MODEL = "Nothing to draw yet: the model has not been made."
NOTHING_LEARNT = "Nothing to draw: no architecture is scored in full, or every fit failed."


def message(text: str) -> Figure:
    """A figure that only says why it is empty."""
    figure = Figure(figsize=(7, 1.2))
    figure.text(0.5, 0.5, textwrap.fill(text, 80), ha="center", va="center", color=MUTED, size=11)
    return figure


def why_empty(cells: pd.DataFrame) -> str | None:
    if cells.empty:
        return NOTHING_SCORED
    if np.isfinite(cells["mean"]).any():
        return None
    if cells["n_diverged"].sum():
        return "Nothing to draw: the fits diverged. Try a lower training.learning_rate."
    return "Nothing to draw: this metric has no value for these datasets."


def footnote(figure: Figure, text: str) -> None:
    wrapped = textwrap.fill(text, int(figure.get_figwidth() * 15))
    figure.supxlabel(wrapped, x=0.008, ha="left", size=8, color=MUTED)


def legend(figure: Figure, columns: int = 4) -> None:
    """One legend above the panels, of everything in them that has a label."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    if entries:
        place: dict[str, Any] = {"loc": "outside upper right", "ncols": columns}
        figure.legend(entries.values(), entries.keys(), **place)


def panel_grid(
    data: Tables,
    x_label: str,
    y_label: str,
    *,
    height: float = 2.9,
    projection: str | None = None,
    sized: bool = True,
) -> tuple[Figure, list[tuple[Any, pd.Series]]]:
    """A figure with titled axes for each panel. `sized`: a panel shows one ensemble size."""
    panels = data["panels"]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    scale = {1: 1.6, 2: 1.2, 3: 1.0}[columns]
    size = (3.3 * scale * columns + 1, height * scale * rows + 0.7)
    figure = Figure(figsize=size, layout="constrained")

    keys = ["method", "variant", *(["ensemble_size"] if sized else [])]
    varying = [key for key in keys if panels[key].nunique() > 1]
    grid = figure.add_gridspec(rows, columns)
    placed = []
    for index, panel in enumerate(each_panel(data)):
        axes = figure.add_subplot(grid[index], projection=projection)
        lines = [f"{'ABCDEFGH'[index]}   {dataset_title(panel['dataset'])}", _model(panel, varying)]
        wrapped = [textwrap.fill(line, int(40 * scale), max_lines=3) for line in lines if line]
        axes.set_title("\n".join(wrapped), loc="left")
        if projection or index + columns >= len(panels):
            axes.set_xlabel(x_label)
        if projection or index % columns == 0:
            axes.set_ylabel(y_label)
        placed.append((axes, panel))
    note_panels(figure, data, _model(panels.iloc[0], [key for key in keys if key not in varying]))
    return figure, placed


def corner_text(axes: Any, text: str) -> None:
    """A remark above a panel's plot and beneath its title."""
    axes.set_title(axes.get_title("left"), loc="left", pad=17)
    axes.annotate(
        text, (0, 1), (0, 4), xycoords="axes fraction", textcoords="offset points", size=8, c=MUTED
    )


def _model(panel: pd.Series, keys: Sequence[str]) -> str:
    parts = [f"ensemble size {panel[k]}" if k == "ensemble_size" else panel[k] for k in keys]
    return spaced_out(", ".join(part for part in parts if part != "default"))


def note_panels(figure: Figure, data: Tables, shared: str) -> None:
    """Say beneath the figure what its panels have in common and what is left out."""
    shown, available = len(data["panels"]), data["panels"]["available"].iloc[0]
    parts = [f"Model: {shared}."] if shared else []
    if shown < available:
        parts.append(f"Showing {shown} of {available:,} combinations of dataset and model.")
    if "cells" in data:
        # A fit appears once for each ensemble size.
        by_architecture = data["cells"].groupby(["dataset", "method", "variant", "width", "depth"])
        most = by_architecture[["n", "n_collapsed", "n_diverged"]].max()
        even = most["n"].nunique() == 1
        replicates = count(most["n"].max(), "replicate")
        parts.append(f"{replicates} per value." if even else f"Up to {replicates} per value.")
        if collapsed := most["n_collapsed"].sum():
            parts.append(f"{count(collapsed, 'fit')} collapsed (included).")
        if diverged := most["n_diverged"].sum():
            parts.append(f"{count(diverged, 'fit')} diverged (left out).")
    footnote(figure, " ".join(parts))
