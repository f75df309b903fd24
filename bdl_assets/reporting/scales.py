"""Logarithmic scales with plain numbers on them, and lines with error bands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.typing import ColorType

_MIN_TICKS, _MAX_TICKS = 4, 8


def log_range(*columns: pd.Series, margin: float = 0.0) -> tuple[float, float]:
    """Limits around every positive, finite value; `margin` is a share of the span."""
    values = np.concatenate([column.to_numpy(float, na_value=np.nan) for column in columns])
    values = values[np.isfinite(values) & (values > 0)]
    low, high = (values.min(), values.max()) if len(values) else (1.0, 1.0)
    room = (high / low) ** margin if high > 1.001 * low else 1.25
    return float(low / room), float(high * room)


def log_ticks(low: float, high: float) -> list[float]:
    """A few round numbers between two limits: matplotlib's, with more in a decade if need be."""
    for multiples in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7)):
        ticks = LogLocator(subs=multiples, numticks=_MAX_TICKS).tick_values(low, high)
        inside = [tick for tick in ticks if low <= tick <= high]
        # In a narrow range the locator gives up and spaces many ticks evenly.
        if len(inside) >= _MIN_TICKS and not np.allclose(np.diff(ticks) / np.diff(ticks)[0], 1):
            return inside
    return [tick for tick in MaxNLocator(_MIN_TICKS).tick_values(low, high) if low <= tick <= high]


def thin_ticks(values: Sequence[int], positions: Sequence[float], most: int) -> dict[float, int]:
    """Position -> value for the ends, and for those between whose labels will not collide."""
    gap = (positions[-1] - positions[0]) / most
    kept = {positions[0]: values[0]}
    for position, value in zip(positions, values, strict=True):
        if position - max(kept) >= gap and positions[-1] - position >= gap:
            kept[position] = value
    return kept | {positions[-1]: values[-1]}


def thin_log_ticks(values: Sequence[int], most: int) -> list[int]:
    return list(thin_ticks(values, list(np.log(values)), most).values())


def set_tick_labels(axis: Axis, values: Sequence[float], at: Sequence[float] | None = None) -> None:
    axis.set_ticks(
        values if at is None else at,
        [f"{value:,g}" if value > 9999 else f"{value:g}" for value in values],
    )
    axis.set_minor_locator(NullLocator())


def log_y(axes: Axes, limits: tuple[float, float]) -> None:
    axes.set_yscale("log")
    axes.set_ylim(limits)
    set_tick_labels(axes.yaxis, log_ticks(*limits))
    axes.grid(axis="y")


def colour_bar(
    figure: Figure, colours: ScalarMappable, title: str, ticks: Sequence[float] | None = None
) -> None:
    bar = figure.colorbar(colours, ax=figure.axes, label=title, aspect=30, pad=0.03, shrink=0.9)
    set_tick_labels(bar.long_axis, ticks or log_ticks(*colours.get_clim()))
    bar.outline.set_visible(False)


def log_colours(limits: tuple[float, float]) -> ScalarMappable:
    return ScalarMappable(LogNorm(*limits, clip=True), "viridis")


def line_colours(values: Sequence[int]) -> ScalarMappable:
    """Plasma without its palest end, which is lost on white."""
    shades = ListedColormap(colormaps["plasma"](np.linspace(0, 0.86, 256)))
    return ScalarMappable(LogNorm(*log_range(pd.Series(values))), shades)


def banded_line(axes: Axes, cells: pd.DataFrame, x: str, colour: ColorType | np.ndarray) -> None:
    """The mean against column `x`, within one standard error."""
    cells = cells.sort_values(x)
    mean, error = cells["mean"].to_numpy(), cells["stderr"].to_numpy()
    axes.plot(cells[x], mean, color=colour, marker="o", markersize=2.5)
    if np.isfinite(mean).sum() > 1:
        axes.fill_between(cells[x], mean - error, mean + error, color=colour, alpha=0.2, lw=0)
    else:  # a band through one point has no area
        axes.vlines(cells[x], mean - error, mean + error, color=colour, alpha=0.5)
