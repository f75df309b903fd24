"""The figure of traces and rank plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.reporting.wording import dataset_title, model_name, number, shortened

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
_BINS = 10
_WHERE = {"train": "in the training range", "ood": "out of distribution"}


def read(source: Source) -> list[str]:
    source.query(
        "traces",
        f"""
SELECT fit_id, split, chain, sample, value FROM traces WHERE {source.in_study} ORDER BY ALL""",
    )
    fits = source.query(
        "fits",
        f"""
SELECT method, split, variant, dataset, replicate, width, depth, fit_id,
  max(value) FILTER (name = 'r_hat') AS r_hat,
  min(value) FILTER (name IN ('ess', 'tail_ess')) AS ess,
  max(value) FILTER (name = 'converged') = 1 AS converged
FROM (
  SELECT *, if(diagnostic LIKE '%_ood', 'ood', 'train') AS split,
    replace(diagnostic, '_ood', '') AS name
  FROM diagnostics WHERE {source.in_study}
) SEMI JOIN traces USING (study, fit_id, split)
GROUP BY ALL ORDER BY method, split DESC""",
    )
    return sorted(set(fits["fit_id"]))


def draw(data: Tables) -> Figure:
    fits, traces = data["fits"], data["traces"]
    if fits.empty:
        return canvas.message("Nothing to draw: no fit has a stored trace of its chains.")
    figure = Figure(figsize=(9, 0.3 + 1.9 * len(fits)), layout="constrained")
    rows = figure.subplots(len(fits), 2, squeeze=False, width_ratios=[2.4, 1])
    for (left, right), fit in zip(rows, fits.itertuples(), strict=True):
        own = traces[(traces["fit_id"] == fit.fit_id) & (traces["split"] == fit.split)]
        _draw_chains(left, right, own)
        name = shortened(model_name(fit.method, fit.variant), 48)
        left.set_title(f"{name}, {_WHERE[fit.split]}", loc="left")
        right.set_title("Converged" if fit.converged else "Not converged", loc="left")
        canvas.corner_text(
            left,
            f"{shortened(dataset_title(fit.dataset), 60)}; replicate {fit.replicate},"
            f" width {fit.width}, depth {fit.depth}",
        )
        canvas.corner_text(
            right, f"R-hat {number(fit.r_hat, '.3f')}, ESS {number(fit.ess, ',.0f')}"
        )
    return figure


def _draw_chains(left: Any, right: Any, rows: pd.DataFrame) -> None:
    edges, ranks = np.linspace(0, 1, _BINS + 1), rows["value"].rank(pct=True)
    for chain, own in rows.groupby("chain"):
        colour = _COLOURS[chain % len(_COLOURS)]
        left.plot(own["sample"], own["value"], color=colour, lw=0.6, alpha=0.85)
        right.stairs(
            np.histogram(ranks[own.index], edges)[0] / len(own), edges, color=colour, baseline=None
        )
    right.axhline(1 / _BINS, color="0.2", ls="--", lw=0.8)
    left.set(xlabel="Sample", ylabel="Standardised\nprediction")
    right.set(
        xlabel="Rank among all chains", ylabel="Share of a chain", xlim=(0, 1), ylim=(0, None)
    )
