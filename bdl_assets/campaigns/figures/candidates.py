"""Every candidate's prediction, and the batch among them."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from bdl_assets.campaigns.figures import read_campaign, target_label
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables

_FEW = 200  # candidates whose best can be told apart on an even axis
_MOST_LABELS = 20


def read(source: Source) -> list[str]:
    read_campaign(source)
    ranked = f"""
WITH ranked AS (
    SELECT *, row_number() OVER (ORDER BY if(goal = 'minimize', mean, -mean), row) AS place
    FROM campaign_candidates JOIN campaigns USING (study)
    WHERE {source.in_study} AND mean IS NOT NULL
)"""
    source.query(
        "candidates",
        f"""{ranked}
SELECT max(place) AS last_place, avg(mean) AS mean, avg(lower) AS lower, avg(upper) AS upper
FROM ranked
GROUP BY ceil(40 * ln(place))
ORDER BY last_place""",
    )
    source.query(
        "batch",
        f"""{ranked}
SELECT choice, row, place, ranked.mean, ranked.lower, ranked.upper
FROM ranked JOIN suggestions USING (study, row)
ORDER BY choice""",
    )
    return []


def draw(data: Tables) -> Figure:
    candidates, batch = data["candidates"], data["batch"]
    if candidates.empty:
        return canvas.message("There are no predictions yet: this batch is only spread out.")
    campaign = data["campaign"].iloc[0]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    pool, chosen = figure.subplots(1, 2, width_ratios=(2, 1))

    edges = np.append(0, candidates["last_place"]) + 0.5
    band = {"fill": True, "color": canvas.BLUE, "alpha": 0.2, "lw": 0, "label": "90% interval"}
    pool.stairs(candidates["upper"], edges, baseline=candidates["lower"], **band)
    pool.stairs(
        candidates["mean"], edges, baseline=None, ec=canvas.BLUE, lw=1.3, label="Prediction"
    )
    pool.plot(batch["place"], batch["mean"], "o", c=canvas.ORANGE, ms=5, label="Chosen")
    pool.use_sticky_edges = False
    first = "lowest" if campaign["goal"] == "minimize" else "highest"
    pool.set(
        xlabel=f"Candidates, {first} prediction first", ylabel=target_label(data), xmargin=0.02
    )
    if edges[-1] > _FEW and campaign["goal"] != "explore":
        pool.set_xscale("log")
        pool.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    else:
        pool.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    chosen.vlines(batch["choice"], batch["lower"], batch["upper"], color=canvas.ORANGE)
    chosen.plot(batch["choice"], batch["mean"], "o", c=canvas.ORANGE, ms=5)
    labelled = batch.iloc[:: math.ceil(len(batch) / _MOST_LABELS)]
    chosen.set_xticks(labelled["choice"], labelled["row"], rotation=90 if len(batch) > 5 else 0)
    chosen.set(xlabel="Row", xlim=(0.5, len(batch) + 0.5))

    for axes, title in ((pool, "A   All candidates"), (chosen, "B   The batch, on its own scale")):
        if not math.isnan(campaign["best"]):
            axes.axhline(campaign["best"], c="0.2", ls="--", lw=0.9, label="Best result so far")
        axes.set_title(title, loc="left")
        axes.grid(axis="y")
        axes.ticklabel_format(axis="y", useOffset=False)
    canvas.legend(figure)
    return figure
