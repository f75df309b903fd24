"""A model's error beside its baselines', small enough for a phone."""

from matplotlib.figure import Figure

from bdl_assets.core.formatting import significant
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.comparison import FOLD_ERRORS, BaselineComparison, Standing
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import PREDICTORS


def read(source: Source) -> list[str]:
    source.query("errors", FOLD_ERRORS.format(in_study=source.in_study))
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    if data["errors"].empty:
        return canvas.message(NO_MODEL)
    comparison = BaselineComparison.of(data["errors"])
    scores = comparison.scores[::-1]
    figure = Figure(figsize=(4, 0.6 + 0.32 * len(scores)), layout="constrained")
    axes = figure.subplots()
    names = [PREDICTORS[name].removeprefix("a ").removeprefix("the ") for name in scores.index]
    colours = [canvas.BLUE if name == "model" else "0.7" for name in scores.index]
    bars = axes.barh(names, scores, color=colours)
    axes.bar_label(bars, [significant(value) for value in scores], padding=3, size=10)
    axes.set(xticks=[], xmargin=0.3)
    axes.tick_params(labelsize=10, length=0)
    axes.spines["bottom"].set_visible(False)
    if comparison.standing is Standing.UNTESTED:
        rows = f"all {comparison.rows:,} held-out rows"
    else:
        rows = f"{comparison.rows:,} held-out rows"
    figure.suptitle(f"{comparison.measure[0].upper()}{comparison.measure[1:]} on {rows}", size=10)
    return figure
