"""Each method's spread, and its estimate of the noise, divided by the true noise."""

import pandas as pd
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.stats.bounds import MARGIN, Verdict
from bdl_assets.sweeps.choice import best_sql
from bdl_assets.sweeps.figures import models
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS

PANELS = {
    "spread_is_the_noise": "A   Spread of the draws",
    "noise_is_recovered": "B   The method's estimate of the noise",
}
VERDICTS = {
    Verdict.SUPPORTED: ("Within 10%", canvas.BLUE),
    Verdict.NOT_SUPPORTED: ("Off by more", canvas.ORANGE),
    Verdict.INCONCLUSIVE: ("Inconclusive", "0.55"),
    Verdict.EXPLORATORY: ("Too few replicates", "0.55"),
}


def read(source: Source) -> list[str]:
    shown = models.read_models(source)
    source.query(
        "ratios",
        f"""
SELECT {models.AT_BEST}, finding, verdict,
  1 + effect AS ratio, 1 + effect_low AS low, 1 + effect_high AS high
FROM (SELECT * EXCLUDE (width) FROM findings)
JOIN {best_sql(source.in_study)} USING (study, dataset, method, variant)
WHERE finding IN {tuple(PANELS)}
  AND {shown}
ORDER BY ALL""",
    )
    return source.fits_behind("ratios", models.AT_BEST)


def draw(data: Tables) -> Figure:
    ratios = data["ratios"]
    if ratios.empty:
        return canvas.message(NO_USABLE_FITS)
    figure = Figure(figsize=(9, 1.6 + 0.45 * len(data["models"])), layout="constrained")
    datasets = ratios["dataset"].rank(method="dense")
    shift = 0.7 * ((datasets - 0.5) / datasets.max() - 0.5)
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), PANELS.items(), strict=True):
        rows = ratios[ratios["finding"] == name]
        height = models.place_in_rows(axes, data["models"], rows) + shift[rows.index]
        limits = scales.log_range(rows["ratio"].clip(1e-3), pd.Series([0.8, 1.25]), margin=0.1)
        axes.set(xscale="log", xlim=limits, xlabel="Times the true noise (log scale)")
        scales.set_tick_labels(axes.xaxis, scales.log_ticks(*limits))
        axes.set_title(title, loc="left")
        axes.axvspan(1 - MARGIN, 1 + MARGIN, color="0.92", lw=0, zorder=0)
        for verdict, cases in rows.groupby("verdict"):
            label, colour = VERDICTS[verdict]
            axes.hlines(height[cases.index], cases["low"], cases["high"], color=colour, lw=1)
            axes.plot(cases["ratio"], height[cases.index], "o", c=colour, ms=4, mew=0, label=label)
    canvas.legend(figure)
    note = "A dot is one dataset, within the bounds that its verdict uses."
    canvas.footnote(figure, note + models.left_out_note(data["models"]))
    return figure
