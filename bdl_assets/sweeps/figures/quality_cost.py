"""The quality of each method's predictions, against the time it takes to fit."""

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.sweeps.figures import models
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS

PANELS = {
    "crps": "Test CRPS",
    "signal_l1": "Test error against the true signal",
    "hmc_distance": "Distance from HMC on test rows",
}


def read(source: Source) -> list[str]:
    shown = models.read_models(source, baselines=True)
    source.query(
        "scores",
        f"""
SELECT method, variant, width, depth, metric, geomean(value) AS value, avg(seconds) AS seconds
FROM scores
JOIN (SELECT study, fit_id, seconds FROM fits) USING (study, fit_id)
JOIN (SELECT study, list_max(ensemble_sizes) AS ensemble_size FROM studies)
  USING (study, ensemble_size)
WHERE {source.in_study} AND split = 'test' AND metric IN {tuple(PANELS)} AND value > 0
  AND {shown}
GROUP BY ALL
ORDER BY ALL""",
    )
    return source.fits_behind("scores", "method, variant, width, depth")


def draw(data: Tables) -> Figure:
    scores = data["scores"]
    if scores.empty:
        return canvas.message(NO_USABLE_FITS)
    metrics = [metric for metric in PANELS if (scores["metric"] == metric).any()]
    figure = Figure(figsize=(2 + 3 * len(metrics), 4), layout="constrained")
    costs, styles = scales.log_range(scores["seconds"], margin=0.05), models.styles(data["models"])
    for index, metric in enumerate(metrics):
        axes = figure.add_subplot(1, len(metrics), index + 1)
        rows = scores[scores["metric"] == metric]
        axes.set_title(f"{'ABC'[index]}   {PANELS[metric]}", loc="left")
        axes.set(xscale="log", xlim=costs, xlabel="Seconds to fit (log scale)")
        scales.set_tick_labels(axes.xaxis, scales.log_ticks(*costs))
        scales.log_y(axes, scales.log_range(rows["value"], margin=0.06))
        for (method, variant), style in styles.items():
            points = rows[(rows["method"] == method) & (rows["variant"] == variant)]
            axes.plot(points["seconds"], points["value"], ls="", ms=5, mew=0, alpha=0.8, **style)
    canvas.legend(figure, 2 * len(metrics))
    note = "A dot is one architecture, as a geometric mean over datasets and replicates."
    canvas.footnote(figure, note + models.left_out_note(data["models"]))
    return figure
