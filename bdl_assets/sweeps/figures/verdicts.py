"""Every verdict's effect and bounds: a column for each claim, a row for each dataset and model."""

import textwrap
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bdl_assets.core.formatting import in_words
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables, literal
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import dataset_title, spaced_out
from bdl_assets.stats.bounds import Verdict
from bdl_assets.sweeps.criteria import JUDGED, Criteria
from bdl_assets.sweeps.figures.panels import PANEL

MOST_ROWS = 60


class ForestColumn(NamedTuple):
    title: str
    x_label: str
    sign: int  # of the margin, as an effect


COLUMNS = {
    "optimal_depth": ForestColumn("Optimal depth", "Gain of a middle depth", 1),
    "no_optimal_width": ForestColumn("No optimal width", "Gain of the widest", -1),
    "optimal_ensemble_size": ForestColumn("Optimal ensemble size", "Gain of a middle size", 1),
}
STYLES = {
    Verdict.SUPPORTED: (canvas.BLUE, "o"),
    Verdict.NOT_SUPPORTED: (canvas.ORANGE, "s"),
    Verdict.INCONCLUSIVE: ("0.45", "d"),
    Verdict.EXPLORATORY: ("0.45", "."),
}


def read(source: Source) -> list[str]:
    criteria = Criteria.read(Reader(source.connection, source.study))
    metric, split = map(literal, criteria.leading)
    # The paper judges ensemble sizes by bd, so that has a column of its own.
    source.query(
        "verdicts",
        f"""
SELECT dataset, method, variant, claim, metric, split, width, verdict, effect, effect_low,
  effect_high, metric = {metric} AS leads, {criteria.margin!r}::DOUBLE AS margin
FROM verdicts
WHERE {source.in_study} AND split = {split}
  AND (leads OR claim = 'optimal_ensemble_size' AND metric = 'bd')
ORDER BY ALL""",
    )
    return source.fits_behind("verdicts", ", ".join(PANEL))


def draw(data: Tables) -> Figure:
    table = data["verdicts"]
    if table["effect"].isna().all():
        return canvas.message("Nothing to draw: no claim could be judged. The findings say why.")
    cases = table[PANEL].drop_duplicates(ignore_index=True)
    shown = cases[:MOST_ROWS]
    table = table.merge(shown.reset_index(names="row"))
    widths = sorted(table["width"].dropna().unique())
    offsets = np.linspace(-0.5, 0.5, len(widths) + 4)[2:-2]
    offset_by_width = dict(zip(widths, offsets, strict=True))
    table["y"] = table["row"] + table["width"].map(offset_by_width).fillna(0)
    judged = dict(iter(table.dropna(subset="effect").groupby(["claim", "leads"])))
    columns = [key for key in product(COLUMNS, (True, False)) if key in judged]

    row_height = float(np.clip(6 / len(shown), 0.24, 0.6))  # inches
    figure = Figure(figsize=(10.5, 1.7 + row_height * len(shown)), layout="constrained")
    grid = figure.subplots(1, len(columns), squeeze=False)[0]
    for axes, key in zip(grid, columns, strict=True):
        column, first = COLUMNS[key[0]], judged[key].iloc[0]
        _forest(
            axes, judged[key], column.sign * first["margin"], size=3.5 if row_height > 0.4 else 2.2
        )
        axes.set_title(f"{column.title}\n{textwrap.fill(JUDGED[first['metric']], 26)}", loc="left")
        axes.set(xlabel=column.x_label, ylim=(len(shown) - 0.5, -0.5), yticks=[])
        stripes = np.arange(0, len(shown), 2)
        across = axes.get_yaxis_transform()
        axes.barh(stripes, 1, height=1, color="0.96", transform=across, zorder=0)
    grid[0].set_yticks(range(len(shown)), _names(shown), size=8 if row_height > 0.4 else 7)
    grid[0].tick_params(axis="y", length=0)

    notes = [f"Widths: {', '.join(f'{width:.0f}' for width in widths)}."]
    if (table["split"] == "ood").all():
        notes.append("All are on out-of-distribution points.")
    if len(shown) < len(cases):
        notes.append(f"Showing {len(shown)} of {len(cases):,} combinations of dataset and model.")
    if len(columns) < table.groupby(["claim", "leads"]).ngroups:
        notes.append("Claims that could not be judged are left out.")
    canvas.footnote(figure, " ".join(notes))
    canvas.legend(figure, 5)
    return figure


def _forest(axes: Axes, rows: pd.DataFrame, margin: float, size: float) -> None:
    # A gain is at most 100%, but a loss has no limit.
    low = min(max(rows[["effect", "effect_low"]].min(axis=None), -1), margin, 0)
    high = max(rows[["effect", "effect_high"]].max(axis=None), margin, 0)
    room = 0.06 * (high - low)
    axes.set_xlim(low - room, high + room)
    axes.axvline(0, color="0.2", lw=0.7)
    axes.axvline(margin, color="0.2", lw=0.7, ls="--", label=f"Margin of {100 * abs(margin):.3g}%")
    for verdict, cases in rows.groupby("verdict"):
        colour, marker = STYLES[verdict]
        axes.hlines(
            cases["y"], cases["effect_low"], cases["effect_high"], color=colour, lw=size / 3.5
        )
        within, beyond = cases[cases["effect"] >= low], cases[cases["effect"] < low]
        name = in_words(verdict).capitalize()
        axes.plot(within["effect"], within["y"], marker, c=colour, ms=size, label=name)
        axes.plot([low - room / 2] * len(beyond), beyond["y"], "<", c=colour, ms=size)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _names(cases: pd.DataFrame) -> list[str]:
    varying = [key for key in PANEL if cases[key].nunique() > 1] or ["dataset"]
    titled = cases.assign(dataset=cases["dataset"].map(dataset_title))
    names = (", ".join(row) for row in titled[varying].to_numpy())
    return [textwrap.fill(spaced_out(name), 68, max_lines=2) for name in names]
