"""What every figure shares: its style, its legend and its notes."""

import textwrap
from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a `$` in a user's label is a dollar
    "text.hinting": "none",  # it is slow, and shows little at our resolution
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # finding a place for each title would take a tenth of the time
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
DIAMOND: dict[str, Any] = _MARK | {"marker": "D", "ms": 9, "mfc": "#00c08b", "zorder": 4.5}
_LABEL_CHARACTERS = 48  # in one line of a legend
_LEGEND_INCHES = 0.65  # the height that figures leave for a legend


def message(text: str) -> Figure:
    """A figure that only says why it is empty."""
    figure = Figure(figsize=(7, 1.2))
    figure.text(0.5, 0.5, textwrap.fill(text, 80), ha="center", va="center", color=MUTED, size=11)
    return figure


def footnote(figure: Figure, text: str) -> None:
    wrapped = textwrap.fill(text, int(figure.get_figwidth() * 15))
    figure.supxlabel(wrapped, x=0.008, ha="left", size=8, color=MUTED)


def legend(
    figure: Figure, columns: int = 4, entries: Mapping[str, Artist] | None = None, **style: Any
) -> None:
    """One legend above the panels: of `entries`, or else of everything that has a label.

    It has as many of the columns as fit, and the figure grows if it needs many rows.
    """
    if entries is None:
        entries = {
            name: handle
            for axes in figure.axes
            for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    if not entries:
        return
    labels = [textwrap.fill(name, _LABEL_CHARACTERS) for name in entries]
    for ncols in range(min(columns, len(labels)), 0, -1):
        drawn = figure.legend(
            entries.values(), labels, loc="outside upper right", ncols=ncols, **style
        )
        width, height = (pixels / figure.dpi for pixels in drawn.get_window_extent().size)
        if width < figure.get_figwidth() - 0.2 or ncols == 1:
            figure.set_figheight(figure.get_figheight() + max(height - _LEGEND_INCHES, 0))
            return
        drawn.remove()


def corner_text(axes: Any, text: str) -> None:
    """A remark above a panel's plot and beneath its title."""
    axes.set_title(axes.get_title("left"), loc="left", pad=17 + 10 * text.count("\n"))
    axes.annotate(
        text, (0, 1), (0, 4), xycoords="axes fraction", textcoords="offset points", size=8, c=MUTED
    )
