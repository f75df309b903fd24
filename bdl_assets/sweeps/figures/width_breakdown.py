"""Test L1 against depth, a line for each width (Harilal et al., Fig 3C)."""

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import (
    BEST,
    CHOSEN,
    noise_floor,
    panel_grid,
    rows_of,
    why_empty,
)

PREFERRED = ["poly05-exponential-10db", "poly07-exponential-10db"] + [
    f"poly{order:02}-gaussian-20db" for order in (3, 5, 7)
]


def read(source: Source) -> list[str]:
    fit_ids = cells.read_cells(source, "l1", "test", PREFERRED)
    cells.read_noise_floor(source, "l1", "test")
    cells.read_chosen(source)
    return fit_ids


def draw(data: Tables) -> Figure:
    table = data["cells"]
    if reason := why_empty(table):
        return canvas.message(reason)
    figure, panels = panel_grid(data, "Depth (hidden layers)", "Test L1 (log scale)")
    widths, depths = sorted(set(table["width"])), sorted(set(table["depth"]))
    colours = scales.line_colours(widths)
    limits = scales.log_range(table["mean"], data["noise_floor"]["noise_floor"], margin=0.06)

    for axes, panel in panels:
        scales.log_y(axes, limits)
        for width, line in rows_of(table, panel).groupby("width"):
            scales.banded_line(axes, line, "depth", colours.cmap(colours.norm(width)))
        if (floor := noise_floor(data, panel)) is not None:
            axes.axhline(floor, color="0.2", ls="--", lw=0.9, label="Noise floor")
        chosen = rows_of(data["chosen"], panel).merge(table)
        best = chosen[chosen["best"]]
        axes.plot(chosen["depth"], chosen["mean"], label=CHOSEN, **canvas.DOT)
        axes.plot(best["depth"], best["mean"], label=BEST, **canvas.STAR)
        axes.set_xlim(depths[0] - 0.5, depths[-1] + 0.5)
        scales.set_tick_labels(axes.xaxis, list(scales.thin_ticks(depths, depths, 15).values()))

    scales.colour_bar(figure, colours, "Width (units per layer)", scales.thin_log_ticks(widths, 16))
    canvas.legend(figure)
    return figure
