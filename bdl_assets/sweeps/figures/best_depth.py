"""The depth that validation rows choose, against width, order, noise and SNR."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.grid import grid_axes, read_grid
from bdl_assets.reporting.wording import model_name
from bdl_assets.sweeps.analysis.depth_trends import contrasts
from bdl_assets.sweeps.figures import cells

FACTORS = {"width": "Width", "poly_order": "Order", "noise": "Noise", "snr_db": "SNR (dB)"}
_HELD_FIXED = ["method", "variant", "held_fixed"]
_MOST_MODELS_NAMED = 6


def read(source: Source) -> list[str]:
    source.query(
        "choices",
        f"""
SELECT dataset, method, variant, poly_order, noise, snr_db, width, replicate, best_depth,
  if(signal = 'table', dataset, regexp_replace(
    regexp_replace(dataset, '^poly[0-9]+', 'poly'), '-' || noise || '-[^d]*db', '')) AS held_fixed
FROM (
  SELECT study, dataset, method, variant, width, replicate,
    first(depth ORDER BY value, depth) AS best_depth
  FROM scores JOIN studies USING (study) JOIN (SELECT study, fit_id, status FROM fits)
    USING (study, fit_id)
  WHERE {cells.metric_sql(source, "l1", "validation")} AND ensemble_size = ensemble_sizes[-1]
  GROUP BY ALL
  HAVING count(*) = min(len(depths)) AND bool_or(status = 'ok')
) JOIN datasets USING (study, dataset, replicate)
-- The datasets are paired, so only the replicates that all of them have.
WHERE replicate < (
  SELECT count(*) AS n FROM datasets WHERE {source.in_study} GROUP BY dataset ORDER BY n LIMIT 1
)
ORDER BY ALL""",
    )
    read_grid(source)
    return source.fits_behind("choices", "dataset, method, variant, width, replicate")


def draw(data: Tables) -> Figure:
    table = data["choices"].assign(log_depth=lambda rows: np.log(rows["best_depth"]))
    matched = {name: _with_cases(table, name) for name in FACTORS}
    factors = [f for f, rows in matched.items() if rows.groupby("case")[f].nunique().max() > 1]
    if not factors:
        return canvas.message(
            "Nothing to draw: this needs two widths, orders, noises or SNRs that are scored at "
            "every depth, with fits that did not all fail."
        )
    figure = Figure(figsize=(min(10.5, 3 + 3 * len(factors)), 3.7), layout="constrained")
    grid = figure.subplots(1, len(factors), sharey=True, squeeze=False)[0]
    depths = grid_axes(data)[1]
    grid[0].set(yscale="log", ylabel="Best depth (log scale)")
    grid[0].set_ylim(scales.log_range(pd.Series(depths), margin=0.04))
    scales.set_tick_labels(grid[0].yaxis, scales.thin_log_ticks(depths, 14))
    for letter, axes, factor in zip("ABCD", grid, factors, strict=False):
        axes.set_title(f"{letter}   {FACTORS[factor]}", loc="left")
        _compared(axes, table, factor, _cases(axes, matched[factor], factor))
    if confounded := [FACTORS[f] for f in FACTORS if f not in factors and table[f].nunique() > 1]:
        canvas.footnote(
            figure, f"Left out, as no two cases differ in it alone: {', '.join(confounded)}."
        )
    canvas.legend(figure)
    return figure


def _with_cases(table: pd.DataFrame, factor: str) -> pd.DataFrame:
    """Rows of one `case` differ only in the factor, the replicate and the width."""
    rest = [*_HELD_FIXED, *(name for name in FACTORS if name not in (factor, "width"))]
    return table.assign(case=table.groupby(rest, dropna=False).ngroup()).dropna(subset=factor)


def _compared(axes: Axes, table: pd.DataFrame, factor: str, levels: list[object]) -> None:
    """Draws the two means of each finding, at the mean place of the levels that they are of."""
    choices = table.rename(columns={"poly_order": "order"})
    models = choices.fillna({"order": 0, "snr_db": 0, "noise": ""}).groupby(["method", "variant"])
    for index, (model, rows) in enumerate(models):
        colour, label = f"C{index}", model_name(*model)
        if len(models) > _MOST_MODELS_NAMED:
            colour, label = canvas.BLUE, "One model"
        for contrast in contrasts(rows):
            if contrast.factor != factor.removeprefix("poly_"):
                continue
            runs = pd.DataFrame(contrast.log_depths)
            x = contrast.levels.map(levels.index).mean().to_numpy()
            mean, error = runs.mean().to_numpy(), runs.sem().to_numpy()
            axes.plot(x, np.exp(mean), "o-", c=colour, lw=1.8, ms=4, label=label)
            axes.vlines(x, np.exp(mean - error), np.exp(mean + error), color=colour, lw=1)


def _cases(axes: Axes, table: pd.DataFrame, factor: str) -> list[object]:
    """Draws a line for each case, and returns the levels along the axis."""
    means = table.pivot_table("log_depth", "case", factor)  # [case, level]
    levels, x = list(means.columns), np.arange(len(means.columns))
    for _, line in means.set_axis(x, axis=1).iterrows():
        axes.plot(np.exp(line.dropna()), ".-", c="0.7", lw=0.6, ms=4, label="One case")
    if factor == "noise":
        axes.set_xticks(x, levels, rotation=25, ha="right", rotation_mode="anchor")
    else:
        ticks = scales.thin_ticks(levels, list(x), 7)
        scales.set_tick_labels(axes.xaxis, list(ticks.values()), list(ticks))
    axes.set(xlim=(-0.3, x[-1] + 0.3), xlabel=FACTORS[factor])
    axes.grid(axis="y")
    return levels
