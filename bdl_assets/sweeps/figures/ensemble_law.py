"""Single runs, their mean and A + V/m against ensemble size."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.core.formatting import count
from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.reporting.wording import dataset_title, model_name
from bdl_assets.sweeps.figures.panels import PANEL, choose_panels, each_panel, note_panels, rows_of

PREFERRED = ["poly03-exponential-20db", "poly07-gaussian-20db", "poly05-exponential-10db"]
ROWS = {"mse": "Mean squared error", "bd": "Bhattacharyya distance"}
_ARCHITECTURE = "dataset, method, variant, width, depth"


def read(source: Source) -> list[str]:
    best = f"""ensemble_laws JOIN (
    SELECT study, {_ARCHITECTURE}, ensemble_size FROM recommendations WHERE rule = 'best'
  ) USING (study, {_ARCHITECTURE})"""
    candidates = f"""
  SELECT dataset, method, variant, ensemble_size, 1 AS cells
  FROM {best}
  WHERE {source.in_study}"""
    panels = choose_panels(source, candidates, PREFERRED, most=4)
    shown = f"{source.in_study}\n  AND {one_of(PANEL, panels)}"
    source.query(
        "laws",
        f"""
SELECT {_ARCHITECTURE}, a, v, r_squared, inner_minima_l2, inner_minima_bd, replicates
FROM {best}
WHERE {shown}
ORDER BY ALL""",
    )
    source.query("all_laws", f"FROM ensemble_laws WHERE {source.in_study} ORDER BY ALL")
    source.query(
        "runs",
        f"""
SELECT {_ARCHITECTURE}, replicate, ensemble_size,
  min(value ** 2) FILTER (metric = 'l2') AS mse, min(value) FILTER (metric = 'bd') AS bd
FROM scores SEMI JOIN (FROM recommendations WHERE rule = 'best') USING (study, {_ARCHITECTURE})
WHERE split = 'test' AND metric IN ('l2', 'bd') AND value IS NOT NULL AND {shown}
GROUP BY ALL
ORDER BY ALL""",
    )
    return source.fits_behind("runs", f"{_ARCHITECTURE}, replicate")


def draw(data: Tables) -> Figure:
    if data["runs"].empty:
        return canvas.message(
            "Nothing to draw: this needs an architecture that is scored at three ensemble sizes "
            "or more, with fits that did not all fail."
        )
    panels = list(each_panel(data))
    figure = Figure(figsize=(min(11, 4 + 2.2 * len(panels)), 6.2), layout="constrained")
    grid = figure.subplots(2, len(panels), squeeze=False)
    models = [model_name(panel["method"], panel["variant"]) for panel in panels]
    for letter, (top, bottom), panel, model in zip("ABCD", grid.T, panels, models, strict=False):
        runs, law = rows_of(data["runs"], panel), rows_of(data["laws"], panel).iloc[0]
        for axes, column, metric in ((top, "mse", "l2"), (bottom, "bd", "bd")):
            _runs(axes, runs.pivot(index="ensemble_size", columns="replicate", values=column))
            inner = f"{law[f'inner_minima_{metric}']} of {count(law['replicates'], 'run')}"
            canvas.corner_text(axes, f"a middle size wins {inner}")
        m = np.geomspace(runs["ensemble_size"].min(), runs["ensemble_size"].max(), 60)
        top.plot(m, law["a"] + law["v"] / m, "--", c=canvas.ORANGE, zorder=4, label="A + V/m")
        lines = [f"{letter}   {dataset_title(panel['dataset'])}"]
        if len(set(models)) > 1:
            lines.append(model)
        lines.append(f"width {law['width']}, depth {law['depth']}")
        title = "\n".join(textwrap.fill(line, 33, max_lines=3) for line in lines)
        top.set_title(title, loc="left", pad=17, size=9)
        bottom.set_xlabel("Ensemble size m (log scale)")
    for axes, label in zip(grid[:, 0], ROWS.values(), strict=True):
        axes.set_ylabel(f"{label} (log scale)")
    note_panels(figure, data, models[0] if len(set(models)) == 1 else "")
    canvas.legend(figure)
    return figure


def _runs(axes: Axes, runs: pd.DataFrame) -> None:
    """`runs` is [size, replicate]."""
    scales.log_y(axes, scales.log_range(runs.stack(), margin=0.06))
    axes.set_xscale("log")
    scales.set_tick_labels(axes.xaxis, scales.thin_log_ticks(list(runs.index), 7))
    axes.plot(runs.index, runs.to_numpy(), c="0.72", lw=0.5, label="One run")
    axes.plot(runs.idxmin(), runs.min(), "k.", ms=3, label="Its minimum")
    axes.plot(runs.mean(axis=1), "o-", c=canvas.BLUE, lw=1.8, ms=3.5, label="Mean of the runs")
