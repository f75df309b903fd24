"""Out-of-distribution scores as surfaces over width and depth (Harilal et al., Fig 3A and 3B)."""

import numpy as np
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.grid import grid_axes, on_grid, read_grid
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import noise_floor, panel_grid, rows_of, why_empty

PREFERRED = ["poly07-exponential-10db", "poly05-exponential-10db"] + [
    f"poly{order:02}-gaussian-20db" for order in (7, 5, 3)
]
METRIC_OF_FIGURE = {"ood_l1_landscape": "l1", "ood_bd_landscape": "bd"}
AXIS_LABELS = {"l1": "L1", "bd": "Bhattacharyya distance"}


def read(source: Source) -> list[str]:
    metric = METRIC_OF_FIGURE[source.figure]
    fit_ids = cells.read_cells(source, metric, "ood", PREFERRED)
    if metric == "l1":  # the true signal's Bhattacharyya distance is zero
        cells.read_noise_floor(source, metric, "ood")
    read_grid(source)
    cells.read_chosen(source)
    return fit_ids


def draw(data: Tables) -> Figure:
    """Height spans each panel's own range, to show its shape. Colour compares the panels."""
    if reason := why_empty(data["cells"]):
        return canvas.message(reason)
    quantity = AXIS_LABELS[data["cells"]["metric"].iloc[0]]
    figure, panels = panel_grid(data, "Width", "Depth", height=3.2, projection="3d")
    widths, depths = grid_axes(data)
    colours = scales.log_colours(scales.log_range(data["cells"]["mean"]))
    width_ticks = scales.thin_log_ticks(widths, 5)
    # Matplotlib spaces the ticks of 3-D axes linearly, so the logarithms are taken here.
    x, y = np.meshgrid(np.log(widths), depths)

    for axes, panel in panels:
        axes.patch.set_visible(False)  # it would cover its neighbour's label
        rows = rows_of(data["cells"], panel)
        low, high = scales.log_range(rows["mean"])
        heights = scales.log_ticks(low, high)
        values = on_grid(rows, data).clip(low)
        z = np.log(values)
        corners = np.stack([z[:-1, :-1], z[1:, :-1], z[:-1, 1:], z[1:, 1:]])
        facets = corners.mean(axis=0)  # NaN unless all four corners are known
        if np.isfinite(facets).any():
            fill = colours.cmap(colours.norm(np.ma.masked_invalid(np.exp(facets))))
            mesh = axes.plot_surface(x, y, z, facecolors=fill, shade=False, rstride=1, cstride=1)
            mesh.set(edgecolor=(1, 1, 1, 0.35), linewidth=0.3)
        if facets.size == 0 or np.isnan(z).any():  # some values may belong to no facet
            known = np.isfinite(z)
            fill = colours.to_rgba(values[known])
            axes.scatter(x[known], y[known], z[known], c=fill, s=9, depthshade=False)
        best = rows.merge(data["chosen"][data["chosen"]["best"]])
        place = np.log(best["width"]), best["depth"], np.log(best["mean"].clip(low))
        axes.computed_zorder = False  # the mark shows through the surface
        axes.plot(*place, label="Best L1 on validation rows", **canvas.STAR)

        axes.set_zlim(np.log([low, high]))
        axes.set_xlim(x.min() - 0.05, x.max() + 0.1 * np.ptp(x) + 0.05)
        axes.set_ylim(depths[0] - 0.06 * np.ptp(y) - 0.2, depths[-1] + 0.2)
        scales.set_tick_labels(axes.xaxis, width_ticks, list(np.log(width_ticks)))
        scales.set_tick_labels(axes.yaxis, list(scales.thin_ticks(depths, depths, 5).values()))
        scales.set_tick_labels(axes.zaxis, heights, list(np.log(heights)))
        axes.set_zlabel(quantity)
        for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
            axis.set_pane_color("0.98")
            axis.labelpad = -4
        axes.zaxis.labelpad = -1
        axes.tick_params(pad=-1, labelsize=7.5)
        axes.view_init(elev=22, azim=-35)
        axes.set_box_aspect((1, 1, 0.85), zoom=0.88)
        if "noise_floor" in data and (floor := noise_floor(data, panel)) is not None:
            canvas.corner_text(axes, f"noise floor {floor:#.3g}")

    scales.colour_bar(figure, colours, f"{quantity} out of distribution (log scale)")
    canvas.legend(figure)
    return figure
