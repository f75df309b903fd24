"""The leading metric against depth, a line for each method."""

import textwrap

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import dataset_title
from bdl_assets.sweeps.criteria import LOGARITHMIC, Criteria, measure_in_words
from bdl_assets.sweeps.figures import cells, models
from bdl_assets.sweeps.figures.panels import MOST_PANELS, NO_USABLE_FITS


def read(source: Source) -> list[str]:
    shown = models.read_models(source)
    cases = source.query(
        "cases",
        f"""
SELECT dataset, width, count(*) OVER () AS available
FROM (SELECT DISTINCT dataset, width FROM architectures WHERE {source.in_study})
ORDER BY width, dataset
LIMIT {MOST_PANELS}""",
    )
    metric, split = Criteria.read(Reader(source.connection, source.study)).leading
    source.query(
        "errors",
        f"""
SELECT {models.AT_BEST}, metric, split, mean, stderr,
  coalesce(verdict = 'supported' AND best = depth, false) AS valley
FROM landscape
SEMI JOIN architectures USING (study, dataset, method, variant, width, depth, ensemble_size)
LEFT JOIN (
  SELECT study, dataset, method, variant, width, metric, split, verdict, best FROM verdicts
  WHERE claim = 'optimal_depth'
) USING (study, dataset, method, variant, width, metric, split)
WHERE {cells.metric_sql(source, metric, split)} AND {one_of(["dataset", "width"], cases)}
  AND {shown}
ORDER BY ALL""",
    )
    return source.fits_behind("errors", models.AT_BEST)


def draw(data: Tables) -> Figure:
    errors, cases = data["errors"], data["cases"]
    if errors.empty:
        return canvas.message(NO_USABLE_FITS)
    columns = 2 if len(cases) == 4 else min(len(cases), 3)
    rows = -(-len(cases) // columns)
    figure = Figure(figsize=(max(3.6 * columns, 7), 2.9 * rows + 1), layout="constrained")
    depths, styles = sorted(set(errors["depth"])), models.styles(data["models"])
    metric, split = errors[["metric", "split"]].iloc[0]
    label = measure_in_words(metric, split) + " (log scale)" * (metric not in LOGARITHMIC)
    for index, (dataset, width) in enumerate(cases[["dataset", "width"]].to_numpy()):
        axes = figure.add_subplot(rows, columns, index + 1, xscale="log", xlabel="Depth")
        case = errors[(errors["dataset"] == dataset) & (errors["width"] == width)]
        title = f"{'ABCDEF'[index]}   {dataset_title(dataset)}, width {width}"
        axes.set_title(textwrap.fill(title, 44, max_lines=3), loc="left")
        axes.set_ylabel("" if index % columns else textwrap.fill(label[0].upper() + label[1:], 36))
        for (method, variant), style in styles.items():
            line = case[(case["method"] == method) & (case["variant"] == variant)]
            axes.errorbar(
                line["depth"], line["mean"], line["stderr"], ms=3, elinewidth=0.7, **style
            )
            if len(valley := line[line["valley"]]):
                star = canvas.STAR | {"mfc": style["color"]}
                axes.plot(valley["depth"], valley["mean"], label="A supported valley", **star)
        if metric not in LOGARITHMIC:
            scales.log_y(axes, scales.log_range(case["mean"], margin=0.08))
        scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(depths, 10))
    canvas.legend(figure, 7 if columns == 3 else 4)
    note = f"Showing {len(cases)} of {cases['available'].iloc[0]:,} pairs of dataset and width."
    canvas.footnote(figure, note + models.left_out_note(data["models"]))
    return figure
