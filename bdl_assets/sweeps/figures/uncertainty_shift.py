"""Whether a model's uncertainty grows beyond the training range as its error does."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.sweeps.choice import at_best_sql
from bdl_assets.sweeps.figures import models
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS

PANELS = {
    "raw_epistemic_std": "A   Spread of the draws, unscaled",
    "signal_l1": "B   Error against the true signal",
    "coverage_90": "C   Coverage of scaled 90% intervals",
}
SPLITS = {"test": ("Test", canvas.BLUE, -0.15), "ood": ("Out of distribution", canvas.ORANGE, 0.15)}


def read(source: Source) -> list[str]:
    shown = models.read_models(source, baselines=True)
    source.query(
        "scores",
        f"""
SELECT {models.AT_BEST}, split, metric, mean, stderr
FROM {at_best_sql("landscape", source.in_study)}
WHERE split IN {tuple(SPLITS)} AND metric IN {tuple(PANELS)}
  AND (mean > 0 OR mean = 0 AND metric = 'coverage_90')
  AND {shown}
ORDER BY ALL""",
    )
    return source.fits_behind("scores", models.AT_BEST)


def draw(data: Tables) -> Figure:
    scores = data["scores"]
    if scores.empty:
        return canvas.message(NO_USABLE_FITS)
    figure = Figure(figsize=(11, 1.6 + 0.45 * len(data["models"])), layout="constrained")
    limits = scales.log_range(scores.loc[scores["metric"] != "coverage_90", "mean"], margin=0.05)
    for axes, (metric, title) in zip(
        figure.subplots(1, 3, sharey=True), PANELS.items(), strict=True
    ):
        axes.set_title(title, loc="left")
        for split, (name, colour, shift) in SPLITS.items():
            rows = scores[(scores["metric"] == metric) & (scores["split"] == split)]
            height = models.place_in_rows(axes, data["models"], rows) + shift
            axes.plot(rows["mean"], height, "o", c=colour, ms=5, mew=0, alpha=0.7, label=name)
        if metric == "coverage_90":
            axes.axvline(0.9, color="0.2", ls="--", lw=0.9)
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        else:
            axes.set(xscale="log", xlim=limits, xlabel="In the units of y (log scale)")
            scales.set_tick_labels(axes.xaxis, scales.log_ticks(*limits))
    canvas.legend(figure)
    note = "A dot is one dataset's mean over replicates."
    canvas.footnote(figure, note + models.left_out_note(data["models"]))
    return figure
