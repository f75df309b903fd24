"""A model's candidates over width and depth, a panel for each way of training."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.grid import grid_axes, on_grid, read_grid
from bdl_assets.reporting.wording import spaced_out
from bdl_assets.tabular.figures import NO_MODEL, search_fits
from bdl_assets.tabular.wording import excess_in_words

MAX_PANELS = 6


def read(source: Source) -> list[str]:
    source.query(
        "candidates",
        f"""
SELECT variant, steps, width, depth, parameters, validation_loss, test_loss, excess, tied, chosen
FROM candidates
WHERE {source.in_study}
ORDER BY regexp_replace(variant, 'steps=\\d+', ''), steps, width, depth""",
    )
    read_grid(source)
    return search_fits(source)


def draw(data: Tables) -> Figure:
    table = data["candidates"]
    if table.empty:
        return canvas.message(NO_MODEL)
    shown = table.sort_values(["chosen", "excess"], ascending=[False, True])["variant"].unique()
    variants = table[table["variant"].isin(shown[:MAX_PANELS])].groupby("variant", sort=False)
    columns, lines = min(len(variants), 3), math.ceil(len(variants) / 3)
    figure = Figure(figsize=(max(5, 3.3 * columns), 3 * lines), layout="constrained")
    widths, depths = grid_axes(data)
    worst = max(np.log1p(table["excess"]).max(), 0.1)
    for index, (variant, rows) in enumerate(variants):
        axes = figure.add_subplot(lines, columns, index + 1, facecolor="0.9")
        axes.imshow(
            np.log1p(on_grid(rows, data, "excess")),
            "Blues",
            vmin=0,
            vmax=1.6 * worst,
            origin="lower",
            aspect="auto",
        )
        for row in rows.itertuples():
            label = excess_in_words(row.excess) if row.excess else "best"
            if row.chosen or (row.tied and row.excess):
                label += "\nchosen" if row.chosen else "\ntied"
            place = widths.index(row.width), depths.index(row.depth)
            style: dict[str, Any] = {"weight": "bold", "c": canvas.ORANGE} if row.chosen else {}
            axes.text(*place, label, ha="center", va="center", size=8, **style)
        axes.set_xticks(range(len(widths)), map(str, widths))
        axes.set_yticks(range(len(depths)), map(str, depths))
        axes.set(xlabel="Width", ylabel="" if index % 3 else "Depth")
        axes.set_title(spaced_out(str(variant)), loc="left")
    return figure
