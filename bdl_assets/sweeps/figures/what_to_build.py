"""The picture of the first screen: one dataset's errors, with the network to build among them.

It is drawn small, so that its labels can be read when it is as wide as a phone.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.reporting.wording import model_name, shortened
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import NO_USABLE_FITS, PANEL, TO_BUILD

_MOST_LINES = 4


def read(source: Source) -> list[str]:
    """A model with one architecture makes no line, so it is drawn among another model's."""
    first = cells.read_to_build(source).head(1)
    source.query(
        "architectures",
        f"""
SELECT dataset, method, variant, width, depth, ensemble_size, test_l1 AS mean,
  test_stderr AS stderr, excess = 0 AS best, chosen,
  (method, variant) = first((method, variant)) OVER (
    ORDER BY alone, NOT chosen, validation_l1, method, variant) AS on_line
FROM (
  SELECT *, {one_of(PANEL, first)} AS chosen,
    count(*) OVER (PARTITION BY method, variant) = 1 AS alone
  FROM architectures
  WHERE {source.in_study} AND {one_of(["dataset"], first)})
QUALIFY chosen OR on_line
ORDER BY ALL""",
    )
    return source.fits_behind("architectures", "dataset, method, variant, width, depth")


def draw(data: Tables) -> Figure:
    table = data["architectures"]
    if table.empty:
        return canvas.message(NO_USABLE_FITS)
    choice = data["to_build"].iloc[0]
    x, line = ("depth", "width") if table["depth"].nunique() > 1 else ("width", "depth")
    own = table[table["chosen"]]
    built = own[(own["width"] == choice["width"]) & (own["depth"] == choice["depth"])]
    best = own[own["best"]].head(1)
    shown = _lines_shown(table[line], marked={*built[line], *best[line]})
    table = table[table[line].isin(shown)]

    figure = Figure(figsize=(4, 2.6), layout="constrained")
    axes = figure.add_subplot()
    colours = scales.line_colours(shown)
    for value, rows in table[table["on_line"]].groupby(line):
        scales.banded_line(axes, rows, x, colours.to_rgba(value))
        axes.lines[-1].set_label(f"{line.capitalize()} {value}")
    label = f"{TO_BUILD}:\n{choice['width']} × {choice['depth']}"
    if not table["chosen"].all():
        label += f",\n{shortened(choice['method'], 14)}"
    axes.plot(built[x], built["mean"], label=label, **canvas.DIAMOND)
    axes.plot(best[x], best["mean"], label="Best", **canvas.STAR)
    axes.set(xscale="log", xlabel=x.capitalize(), ylabel="Test L1")
    values = sorted(set(table[x]))
    scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(values, 8) if values[1:] else values)
    scales.log_y(
        axes, scales.log_range(table["mean"], table["mean"] + table["stderr"], margin=0.15)
    )
    axes.tick_params(labelsize=9)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2, borderaxespad=0.2)
    dataset = shortened(choice["dataset"], 28)
    title = f"{dataset}; ensemble of {table['ensemble_size'].iloc[0]}"
    if len(others := table[~table["chosen"]]):
        title += f"\nLines: {shortened(model_name(*others[['method', 'variant']].iloc[0]), 36)}"
    figure.suptitle(title, x=0.02, ha="left", size=9.5)
    return figure


def _lines_shown(values: pd.Series, marked: set[int]) -> list[int]:
    """The marked values, then the ends of the axis, and then some between them."""
    axis = np.unique(values)
    spaced = axis[np.linspace(0, len(axis) - 1, _MOST_LINES).round().astype(int)]
    return sorted(list(dict.fromkeys([*marked, axis[0], axis[-1], *spaced]))[:_MOST_LINES])
