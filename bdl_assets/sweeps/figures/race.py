"""Where a race stopped: the replicates that each architecture got."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.reporting.grid import grid_axes, on_grid, read_grid
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.l1_heatmaps import PREFERRED
from bdl_assets.sweeps.figures.panels import PANEL, TO_BUILD, choose_panels, panel_grid, rows_of

_MOST_NUMBERED = 10  # widths or depths; beyond, a cell has no room for its number


def read(source: Source) -> list[str]:
    cells.read_to_build(source)
    candidates = f"""
  SELECT dataset, method, variant, NULL AS ensemble_size, count(*) AS cells
  FROM race WHERE {source.in_study} GROUP BY ALL"""
    panels = choose_panels(source, candidates, PREFERRED)
    source.query(
        "replicates",
        f"""
SELECT dataset, method, variant, width, depth, replicates, planned
FROM race
WHERE {source.in_study}
  AND {one_of(PANEL, panels)}
ORDER BY ALL""",
    )
    read_grid(source)
    return source.fits_behind("replicates", "dataset, method, variant, width, depth")


def draw(data: Tables) -> Figure:
    if data["panels"].empty:
        return canvas.message("Nothing to draw: the race has not been judged.")
    figure, panels = panel_grid(
        data, "Width (units per layer)", "Depth (hidden layers)", one_ensemble_size=False
    )
    (widths, depths), most = grid_axes(data), data["replicates"]["planned"].max()
    for axes, panel in panels:
        rows = rows_of(data["replicates"], panel)
        counts = on_grid(rows.assign(mean=rows["replicates"]), data)
        mesh = axes.pcolormesh(
            counts, norm=Normalize(0, most), cmap=colormaps["Blues"], ec="white", lw=0.8
        )
        chosen = rows_of(data["to_build"], panel)
        marked = np.searchsorted(widths, chosen["width"]), np.searchsorted(depths, chosen["depth"])
        if max(counts.shape) <= _MOST_NUMBERED:
            for (y, x), count in np.ndenumerate(counts):
                if (x, y) in zip(*marked, strict=True):
                    continue
                colour = "white" if count > 0.6 * most else "black"
                axes.text(
                    x + 0.5, y + 0.5, f"{count:.0f}", ha="center", va="center", size=7, c=colour
                )
        axes.plot(*(each + 0.5 for each in marked), **canvas.DIAMOND | {"mec": "white", "mew": 1.4})
        for axis, grid, room in ((axes.xaxis, widths, 9), (axes.yaxis, depths, 15)):
            ticks = scales.thin_ticks(grid, [index + 0.5 for index in range(len(grid))], room)
            scales.set_tick_labels(axis, list(ticks.values()), list(ticks))
        axes.spines[:].set_visible(False)
    every = [axes for axes, _ in panels]
    figure.colorbar(mesh, ax=every, label="Replicates", ticks=MaxNLocator(integer=True), aspect=35)
    canvas.legend(figure, 1, {TO_BUILD: Line2D([], [], **canvas.DIAMOND)})
    return figure
