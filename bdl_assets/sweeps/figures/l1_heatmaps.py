"""Test L1 over width and depth (Harilal et al., Fig 2)."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.grid import grid_axes, on_grid, read_grid
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import (
    BEST,
    CHOSEN,
    TO_BUILD,
    noise_floor,
    panel_grid,
    rows_of,
    why_empty,
)

PREFERRED = [f"poly{order:02}-gaussian-20db" for order in (3, 5, 7, 2, 4, 10)]
BLANK = "0.9"
CROSS: dict[str, Any] = {"ls": "", "marker": "x", "ms": 4, "color": "firebrick"}


def read(source: Source) -> list[str]:
    cells.read_to_build(source)
    fit_ids = cells.read_cells(source, "l1", "test", PREFERRED)
    cells.read_chosen(source)
    cells.read_noise_floor(source, "l1", "test")
    read_grid(source)
    return fit_ids


def draw(data: Tables) -> Figure:
    if reason := why_empty(data["cells"]):
        return canvas.message(reason)
    figure, panels = panel_grid(data, "Width (units per layer)", "Depth (hidden layers)")
    widths, depths = grid_axes(data)
    colours = scales.log_colours(scales.log_range(data["cells"]["mean"]))
    legend: dict[str, Line2D | Patch] = {
        CHOSEN: Line2D([], [], **canvas.DOT),
        BEST: Line2D([], [], **canvas.STAR),
        TO_BUILD: Line2D([], [], **canvas.DIAMOND),
    }

    for axes, panel in panels:
        rows = rows_of(data["cells"], panel)
        values = on_grid(rows, data)
        axes.set_facecolor(BLANK)
        axes.pcolormesh(values, norm=colours.norm, cmap=colours.cmap)
        chosen = rows_of(data["chosen"], panel)
        for marked, style in (
            (chosen, canvas.DOT),
            (rows_of(data["to_build"], panel), canvas.DIAMOND | {"mec": "white", "mew": 1.4}),
            (chosen[chosen["best"]], canvas.STAR),
            (rows[rows["n"] == 0], CROSS),
        ):
            x = np.searchsorted(widths, marked["width"]) + 0.5
            y = np.searchsorted(depths, marked["depth"]) + 0.5
            axes.plot(x, y, **style)
        if (rows["n"] == 0).any():
            legend["Diverged"] = Line2D([], [], **CROSS)
        if len(rows) < values.size:
            legend["Not scored at this ensemble size"] = Patch(color=BLANK)
        for axis, grid, most in ((axes.xaxis, widths, 9), (axes.yaxis, depths, 15)):
            ticks = scales.thin_ticks(grid, [index + 0.5 for index in range(len(grid))], most)
            scales.set_tick_labels(axis, list(ticks.values()), list(ticks))
        axes.spines[:].set_visible(False)
        if (floor := noise_floor(data, panel)) is not None:
            canvas.corner_text(axes, f"noise floor {floor:#.3g}")

    scales.colour_bar(figure, colours, "Test L1 (log scale)")
    canvas.legend(figure, 3, legend)
    return figure
