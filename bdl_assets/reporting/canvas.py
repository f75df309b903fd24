"""What every figure shares: its style, its legend and its notes."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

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


def message(text: str) -> Figure:
    """A figure that only says why it is empty."""
    figure = Figure(figsize=(7, 1.2))
    figure.text(0.5, 0.5, textwrap.fill(text, 80), ha="center", va="center", color=MUTED, size=11)
    return figure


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


def corner_text(axes: Any, text: str) -> None:
    """A remark above a panel's plot and beneath its title."""
    axes.set_title(axes.get_title("left"), loc="left", pad=17)
    axes.annotate(
        text, (0, 1), (0, 4), xycoords="axes fraction", textcoords="offset points", size=8, c=MUTED
    )
