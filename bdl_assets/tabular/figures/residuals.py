"""A model's held-out predictions, its residuals, and its error beside the baselines'.

The report travels with the model, so the figure shows groups of rows and no single one.
"""

from matplotlib.figure import Figure

from bdl_assets.core.formatting import in_words
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tables.disclosure import LEAST_ROWS
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits

_MAX_GROUPS = 25


def read(source: Source) -> list[str]:
    source.query(
        "groups",
        f"""
WITH held_out AS (FROM predictions WHERE {source.in_study} AND predictor = 'model'),
parts AS (SELECT least(greatest(count(*) // {2 * LEAST_ROWS}, 1), {_MAX_GROUPS}) FROM held_out),
grouped AS (
    SELECT *, (y - mean) / nullif(std, 0) AS residual,
        ntile((FROM parts)) OVER (ORDER BY mean, row) AS part
    FROM held_out
)
SELECT count(*) AS n, avg(mean)::FLOAT AS prediction, avg(y)::FLOAT AS target,
    avg(lower)::FLOAT AS lower, avg(upper)::FLOAT AS upper,
    avg(residual)::FLOAT AS residual, stddev_samp(residual)::FLOAT AS residual_std
FROM grouped
GROUP BY part
ORDER BY part""",
    )
    source.query(
        "errors",
        f"""
SELECT predictor, sqrt(weighted_avg((y - mean) ** 2, coalesce(weight, 1)))::FLOAT AS rmse
FROM predictions
WHERE {source.in_study}
GROUP BY predictor
ORDER BY rmse DESC, predictor""",
    )
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    groups, errors = data["groups"], data["errors"]
    if groups.empty:
        return canvas.message(NO_MODEL)
    figure = Figure(figsize=(11.5, 3.9), layout="constrained")
    fitted, residual, comparison = figure.subplots(1, 3, width_ratios=(1, 1, 0.7))
    x, band = groups["prediction"], {"color": canvas.BLUE, "alpha": 0.2, "lw": 0}
    fitted.fill_between(x, groups["lower"], groups["upper"], **band, label="Mean 90% interval")
    fitted.plot(x, groups["target"], "o", c=canvas.BLUE, ms=4, label="Mean target")
    residual.axhspan(-1, 1, color="0.9", lw=0)
    residual.errorbar(
        x,
        groups["residual"],
        groups["residual_std"],
        fmt="o",
        c=canvas.ORANGE,
        ms=4,
        lw=1,
        label="Mean residual, and its standard deviation",
    )
    ends = x.agg(["min", "max"])
    fitted.plot(ends, ends, color="0.2", lw=0.8)
    fitted.set(xlabel="Prediction", ylabel="Target")
    residual.axhline(0, color="0.2", lw=0.8)
    residual.set(xlabel="Prediction", ylabel="Residual, in standard deviations")
    is_model = errors["predictor"] == "model"
    names = errors["predictor"].map(in_words)
    bars = comparison.barh(
        names, errors["rmse"], color=[canvas.BLUE if flag else "0.7" for flag in is_model]
    )
    comparison.bar_label(bars, fmt="{:,.4g}", padding=2, size=8)
    comparison.set(xlabel="RMSE on all held-out rows", xticks=[], xmargin=0.3)
    for axes, title in zip(figure.axes, ("A   Fit", "B   Residuals", "C   Baselines"), strict=True):
        axes.set_title(title, loc="left")
    canvas.legend(figure)
    return figure
