"""A model's held-out predictions, its residuals, and its error beside the baselines'."""

from matplotlib.figure import Figure

from bdl_assets.core.formatting import in_words
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits

MAX_POINTS = 2000


def read(source: Source) -> list[str]:
    source.query(
        "points",
        f"""
SELECT row, y, mean, std, y BETWEEN lower AND upper AS inside
FROM predictions
WHERE {source.in_study} AND predictor = 'model'
ORDER BY md5(row::VARCHAR)
LIMIT {MAX_POINTS}""",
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
    points, errors = data["points"], data["errors"]
    if points.empty:
        return canvas.message(NO_MODEL)
    figure = Figure(figsize=(11.5, 3.9), layout="constrained")
    fitted, residual, comparison = figure.subplots(1, 3, width_ratios=(1, 1, 0.7))
    for rows, colour, name in (
        (points[points["inside"]], canvas.BLUE, "Inside its 90% interval"),
        (points[~points["inside"]], canvas.ORANGE, "Outside"),
    ):
        style = {"c": colour, "ms": 3, "mew": 0, "alpha": 0.7, "label": name}
        fitted.plot(rows["mean"], rows["y"], "o", **style)
        residual.plot(rows["mean"], (rows["y"] - rows["mean"]) / rows["std"], "o", **style)
    ends = points["mean"].agg(["min", "max"])
    fitted.plot(ends, ends, color="0.2", lw=0.8)
    fitted.set(xlabel="Prediction", ylabel="Target")
    residual.axhline(0, color="0.2", lw=0.8)
    residual.set(xlabel="Prediction", ylabel="Residual, in standard deviations")
    is_model = errors["predictor"] == "model"
    names = errors["predictor"].map(in_words).mask(is_model, "networks")
    bars = comparison.barh(
        names, errors["rmse"], color=[canvas.BLUE if flag else "0.7" for flag in is_model]
    )
    comparison.bar_label(bars, fmt="{:,.4g}", padding=2, size=8)
    comparison.set(xlabel="RMSE on all held-out rows", xticks=[], xmargin=0.3)
    for axes, title in zip(figure.axes, ("A   Fit", "B   Residuals", "C   Baselines"), strict=True):
        axes.set_title(title, loc="left")
    canvas.legend(figure)
    return figure
