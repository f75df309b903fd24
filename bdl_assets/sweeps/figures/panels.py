"""A panel is one dataset, method and variant. This chooses the few that a figure has room for."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.core.formatting import count
from bdl_assets.data.dataset import OOD_REACH
from bdl_assets.reporting.canvas import footnote
from bdl_assets.reporting.figure import Source, Tables, literal
from bdl_assets.reporting.wording import dataset_title, spaced_out

PANEL = ["dataset", "method", "variant"]
MOST_PANELS = 6
DATASETS_IN_PAPER = [f"poly{order:02}-gaussian-20db" for order in (3, 5, 7)] + [
    f"poly{order:02}-exponential-10db" for order in (5, 7)
]


TO_BUILD = "To build"
CHOSEN, BEST = "Depth chosen on validation rows", "Best on validation rows"
NOTHING_SCORED = "Nothing to draw yet: no architecture has been scored on this metric and split."
NO_USABLE_FITS = "Nothing to draw: no architecture is scored in full, or every fit failed."


def choose_panels(
    source: Source, candidates: str, preferred: Sequence[str], most: int = MOST_PANELS
) -> pd.DataFrame:
    """Runs the query `panels`, which gives the first few candidates and how many there were.

    `candidates` selects a row per panel, with `ensemble_size` and `cells` (those with a value).
    Models are compared on one dataset before another is added, and methods and signals take turns.
    If the figure has read `to_build`, a dataset's model to build comes before its others.
    """
    built_first = ""
    if to_build := source.statements.get("to_build"):
        model = ", ".join(PANEL)
        built_first = f"({model}) NOT IN (SELECT {model} FROM ({to_build})),\n  "
    labels = ", ".join(map(literal, preferred))
    return source.query(
        "panels",
        f"""
WITH candidates AS ({candidates}
)
SELECT dataset, method, variant, ensemble_size, count(*) OVER () AS available
FROM candidates
ORDER BY cells = 0,
  list_position([{labels}], regexp_extract(dataset, '^.*?db')) NULLS LAST,
  dense_rank() OVER (
    PARTITION BY split_part(dataset, '-', 1) ORDER BY regexp_extract(dataset, '^.*?db')), dataset,
  {built_first}row_number() OVER (PARTITION BY dataset, method ORDER BY variant), method
LIMIT {most}""",
    )


def rows_of(table: pd.DataFrame, panel: pd.Series) -> pd.DataFrame:
    """The rows that belong to a panel, by whichever of its keys the table has."""
    belongs = np.ones(len(table), bool)
    for key in PANEL:
        if key in table:
            belongs &= table[key].to_numpy() == panel[key]
    return table[belongs]


def each_panel(data: Tables) -> Iterator[pd.Series]:
    for _, panel in data["panels"].sort_values(PANEL).iterrows():
        yield panel


def noise_floor(data: Tables, panel: pd.Series) -> float | None:
    floors = rows_of(data["noise_floor"], panel)["noise_floor"].dropna()
    return float(floors.iloc[0]) if len(floors) else None


def why_empty(cells: pd.DataFrame) -> str | None:
    """The message to show in place of a figure, if its cells have no values."""
    if cells.empty:
        return NOTHING_SCORED
    if np.isfinite(cells["mean"]).any():
        return None
    if cells["n_diverged"].sum():
        return "Nothing to draw: the fits diverged. Try a lower training.learning_rate."
    return "Nothing to draw: this metric has no value for these datasets."


def panel_grid(
    data: Tables,
    x_label: str,
    y_label: str,
    *,
    height: float = 2.9,
    projection: str | None = None,
    one_ensemble_size: bool = True,
) -> tuple[Figure, list[tuple[Any, pd.Series]]]:
    """Makes a figure with titled axes for each panel.

    With `one_ensemble_size`, each panel shows a single size, which its title or the note names.
    """
    panels = data["panels"]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    scale = {1: 1.6, 2: 1.2, 3: 1.0}[columns]
    size = (3.3 * scale * columns + 1, height * scale * rows + 0.7)
    figure = Figure(figsize=size, layout="constrained")

    keys = ["method", "variant", *(["ensemble_size"] if one_ensemble_size else [])]
    varying = [key for key in keys if panels[key].nunique() > 1]
    grid = figure.add_gridspec(rows, columns)
    placed = []
    for index, panel in enumerate(each_panel(data)):
        axes = figure.add_subplot(grid[index], projection=projection)
        lines = [
            f"{'ABCDEFGH'[index]}   {dataset_title(panel['dataset'])}",
            _model_label(panel, varying),
        ]
        wrapped = [textwrap.fill(line, int(40 * scale), max_lines=3) for line in lines if line]
        axes.set_title("\n".join(wrapped), loc="left")
        if projection or index + columns >= len(panels):
            axes.set_xlabel(x_label)
        if projection or index % columns == 0:
            axes.set_ylabel(y_label)
        placed.append((axes, panel))
    note_panels(
        figure, data, _model_label(panels.iloc[0], [key for key in keys if key not in varying])
    )
    return figure, placed


def _model_label(panel: pd.Series, keys: Sequence[str]) -> str:
    parts = [f"ensemble size {panel[k]}" if k == "ensemble_size" else panel[k] for k in keys]
    return spaced_out(", ".join(part for part in parts if part != "default"))


def note_panels(figure: Figure, data: Tables, shared: str) -> None:
    """Says beneath the figure what its panels have in common and what is left out."""
    shown, available = len(data["panels"]), data["panels"]["available"].iloc[0]
    parts = [f"Model: {shared}."] if shared else []
    if shown < available:
        parts.append(f"Showing {shown} of {available:,} combinations of dataset and model.")
    if "cells" in data:
        # A fit appears once for each ensemble size.
        by_architecture = data["cells"].groupby(["dataset", "method", "variant", "width", "depth"])
        counts = by_architecture[["n", "n_collapsed", "n_diverged"]].max()
        even = counts["n"].nunique() == 1
        replicates = count(counts["n"].max(), "replicate")
        parts.append(f"{replicates} per value." if even else f"Up to {replicates} per value.")
        if collapsed := counts["n_collapsed"].sum():
            parts.append(f"{count(collapsed, 'fit')} collapsed (included).")
        if diverged := counts["n_diverged"].sum():
            parts.append(f"{count(diverged, 'fit')} diverged (left out).")
    footnote(figure, " ".join(parts))


def shade_unseen(axes: Axes, points: pd.DataFrame) -> None:
    """Greys the inputs that training never saw, and sets the axis to show them."""
    reach = points["ood_reach"].max() if points["ood_reach"].notna().any() else OOD_REACH
    has_gap = (points["ood"] == "gap").any()
    spans = [(-reach / 2, reach / 2)] if has_gap else [(-1 - reach, -1), (1, 1 + reach)]
    for span in spans:
        axes.axvspan(*span, color="0.94", lw=0, zorder=0)
    end = 1 if has_gap else 1 + reach
    axes.set_xlim(-end, end)
    if end < 1.5:
        axes.set_xticks([-1, -0.5, 0, 0.5, 1])
