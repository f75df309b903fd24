"""Observed against nominal coverage, before and after scaling."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.sweeps.choice import at_best_sql, best_sql
from bdl_assets.sweeps.figures import models
from bdl_assets.sweeps.figures.panels import (
    NO_USABLE_FITS,
    PANEL,
    choose_panels,
    panel_grid,
    rows_of,
)

SPLITS = {"test": ("Test", canvas.BLUE), "ood": ("Out of distribution", canvas.ORANGE)}


def read(source: Source) -> list[str]:
    candidates = f"""
  SELECT dataset, method, variant, ensemble_size, 1 AS cells FROM {best_sql(source.in_study)}"""
    panels = choose_panels(source, candidates, models.PREFERRED)
    source.query(
        "curves",
        f"""
SELECT {models.AT_BEST}, split, level,
  avg(coverage) AS coverage, avg(raw_coverage) AS raw_coverage
FROM calibration JOIN {at_best_sql("fits", source.in_study, sized=False)} USING (study, fit_id)
WHERE {one_of(PANEL, panels)}
GROUP BY ALL
ORDER BY ALL""",
    )
    return source.fits_behind("curves", models.AT_BEST)


def draw(data: Tables) -> Figure:
    if data["curves"].empty:
        return canvas.message(NO_USABLE_FITS)
    figure, panels = panel_grid(data, "Nominal coverage", "Observed coverage")
    for axes, panel in panels:
        axes.plot([0, 1], [0, 1], color="0.6", lw=0.8)
        rows = rows_of(data["curves"], panel)
        for split, (name, colour) in SPLITS.items():
            curve = rows[rows["split"] == split]
            axes.plot(
                curve["level"], curve["coverage"], "o-", ms=3, c=colour, label=f"{name}, scaled"
            )
            axes.plot(curve["level"], curve["raw_coverage"], "--", c=colour, label=f"{name}, raw")
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    canvas.legend(figure, 4 if len(panels) > 1 else 2)
    return figure
