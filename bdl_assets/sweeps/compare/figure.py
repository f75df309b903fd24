"""A comparison's critical-difference plot (Demšar 2006), and its quality against CPU time."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bdl_assets.core.arrays import Array
from bdl_assets.reporting import canvas, scales
from bdl_assets.sweeps.compare.comparison import Comparison

_MOST_MODELS = 40


def draw(comparison: Comparison) -> Figure:
    scores = comparison.scores
    shown = comparison.ranks.argsort(kind="stable")[:_MOST_MODELS]
    names = [textwrap.fill(scores.models[model], 44) for model in shown]
    row = max(0.3, 0.16 * max(name.count("\n") + 1 for name in names))
    figure = Figure(figsize=(10, max(3.4, 1.5 + row * len(shown))), layout="constrained")
    ranks, cost = figure.subplots(1, 2)
    _ranks(ranks, comparison.ranks[shown], names, comparison.critical_difference)
    _cost(cost, comparison, shown)
    note = (
        "A bar joins models whose mean ranks are within the critical difference. The numbers in B"
        " are those of A, and its bars span one standard error."
    )
    if len(shown) < len(scores.models):
        note += f" Showing the best {len(shown)} of {len(scores.models):,} models."
    canvas.footnote(figure, note)
    return figure


def _ranks(axes: Axes, ranks: Array, names: list[str], critical: float) -> None:
    rows = np.arange(len(ranks))
    # Each group reaches from one model to the last within the critical difference of it.
    ends = np.searchsorted(ranks, ranks + critical, side="right") - 1
    groups = [(a, b) for a, b in zip(rows, ends, strict=True) if b > max(a, *ends[:a], 0)]
    for level, (first, last) in enumerate(groups, start=1):
        axes.plot(ranks[[first, last]], [-0.3 - 0.3 * level] * 2, c="0.15", lw=3)
    top = -0.6 - 0.3 * len(groups)
    axes.vlines(ranks, top, rows, color="0.75", lw=0.7, zorder=0)
    axes.hlines(rows, 0, ranks, color="0.9", lw=0.7, zorder=0)
    axes.plot(ranks, rows, "o", c=canvas.BLUE, ms=5)
    axes.set_yticks(rows, [f"{name}  ({row + 1})" for row, name in enumerate(names)])
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(0.85, np.ceil(ranks[-1]) + 0.15), ylim=(len(ranks) - 0.5, top))
    axes.set_xlabel("Mean rank (1 is best)")
    axes.set_title(f"A   Ranks, with a critical difference of {critical:.2f}", loc="left")


def _cost(axes: Axes, comparison: Comparison, shown: Array) -> None:
    scores = comparison.scores
    means, stderrs = (each[shown] for each in comparison.summary(comparison.overall))
    seconds = np.maximum(scores.seconds[shown], 1e-6)
    axes.errorbar(
        seconds, means, np.nan_to_num(stderrs), fmt="o", c=canvas.BLUE, ms=4, elinewidth=0.8
    )
    for number, point in enumerate(zip(seconds, means, strict=True), start=1):
        axes.annotate(str(number), point, (4, 3), textcoords="offset points", size=8)
    limits = seconds.min() / 3, seconds.max() * 3
    axes.set(xscale="log", xlim=limits)
    scales.set_tick_labels(axes.xaxis, scales.log_ticks(*limits))
    axes.set_xlabel("CPU seconds for one fit (log scale)")
    axes.set_ylabel(f"{scores.split} {scores.measure}" + " (log scale)" * scores.is_ratio)
    if scores.is_ratio:
        scales.log_y(axes, scales.log_range(pd.Series(means), margin=0.25))
    axes.set_title("B   Quality against cost", loc="left")
