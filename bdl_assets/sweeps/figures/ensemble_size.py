"""Bhattacharyya distance against width, a line for each ensemble size (Harilal et al., Fig 4)."""

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.stats.bounds import Verdict
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import PANEL, panel_grid, rows_of, why_empty

PREFERRED = [f"poly{order:02}-gaussian-20db" for order in (7, 5, 3)] + [
    f"poly{order:02}-exponential-10db" for order in (7, 5)
]


def read(source: Source) -> list[str]:
    where = cells.metric_sql(source, "bd", "test")
    panels = cells.scored_panels(source, where, PREFERRED)
    source.query(
        "verdicts",
        f"""
SELECT dataset, method, variant, width, depth, best AS ensemble_size, verdict
FROM verdicts
WHERE {where} AND claim = 'optimal_ensemble_size' AND best IS NOT NULL
  AND {one_of(PANEL, panels)}
ORDER BY ALL""",
    )
    # A width that has no verdict yet is shown at the best of the depths that are scored.
    source.query(
        "cells",
        f"""
WITH depths AS (
  SELECT dataset, method, variant, width, depth, count(mean) AS sizes,
    max(ensemble_size) AS largest, max(n_diverged) AS diverged,
    arg_max(mean, ensemble_size) AS distance
  FROM landscape
  WHERE {cells.metric_sql(source, "bd", "validation")}
    AND {one_of(PANEL, panels)}
  GROUP BY ALL
), chosen AS (
  SELECT dataset, method, variant, width,
    coalesce(min(judged),
      first(depth ORDER BY sizes DESC, largest DESC, diverged, distance, depth)) AS depth
  FROM depths LEFT JOIN (
    SELECT dataset, method, variant, width, depth AS judged FROM verdicts
    WHERE {where} AND claim = 'optimal_ensemble_size'
  ) USING (dataset, method, variant, width)
  GROUP BY ALL
)
SELECT {cells.CELL}, split, metric,
  {cells.STATISTICS}
FROM landscape JOIN chosen USING (dataset, method, variant, width, depth)
WHERE {where}
ORDER BY ALL""",
    )
    return cells.fits_behind_cells(source, where)


def draw(data: Tables) -> Figure:
    table = data["cells"]
    if reason := why_empty(table):
        return canvas.message(reason)
    figure, panels = panel_grid(
        data, "Width (log scale)", "Bhattacharyya distance (log scale)", one_ensemble_size=False
    )
    widths, sizes = sorted(set(table["width"])), sorted(set(table["ensemble_size"]))
    colours = scales.line_colours(sizes)
    limits = scales.log_range(table["mean"], margin=0.06)

    for axes, panel in panels:
        scales.log_y(axes, limits)
        axes.set_xscale("log")
        axes.set_xlim(scales.log_range(table["width"], margin=0.04))
        scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(widths, 8))
        for size, line in rows_of(table, panel).groupby("ensemble_size"):
            scales.banded_line(axes, line, "width", colours.cmap(colours.norm(size)))
        best = rows_of(data["verdicts"], panel).merge(table)
        axes.plot(best["width"], best["mean"], label="Winning size", **canvas.DOT)
        if len(shown := best[best["verdict"] == Verdict.SUPPORTED]):
            axes.plot(
                shown["width"], shown["mean"], label="A middle size is shown best", **canvas.STAR
            )

    scales.colour_bar(figure, colours, "Ensemble size", scales.thin_log_ticks(sizes, 16))
    canvas.legend(figure)
    return figure
