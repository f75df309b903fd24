"""Predictions with their uncertainty, over held-out points."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import (
    DATASETS_IN_PAPER,
    PANEL,
    TO_BUILD,
    choose_panels,
    panel_grid,
    rows_of,
    shade_unseen,
)

LINES = {
    "best": ("Best", canvas.BLUE, 1.5),
    "cheapest": (TO_BUILD, "#009e73", 1.0),
    "smallest": ("Smallest", "#e69f00", 1.0),
    "deepest": ("Deepest of the narrowest", "#cc79a7", 1.0),
}


def read(source: Source) -> list[str]:
    cells.read_to_build(source)
    candidates = f"""
  SELECT dataset, method, variant, max(ensemble_size) AS ensemble_size, count(mean) AS cells
  FROM curves JOIN fits USING (study, fit_id)
  WHERE {source.in_study} AND width IS NOT NULL
  GROUP BY ALL"""
    panels = choose_panels(source, candidates, DATASETS_IN_PAPER)
    curves = source.query(
        "curves",
        f"""
SELECT dataset, method, variant, role, width, depth, ensemble_size, fit_id,
  x, mean, epistemic_std, aleatoric_std
FROM curves JOIN fits USING (study, fit_id)
WHERE {source.in_study} AND mean IS NOT NULL
  AND {one_of(PANEL, panels)}
ORDER BY ALL""",
    )
    cells.read_points(source)
    return sorted(set(curves["fit_id"]))


def draw(data: Tables) -> Figure:
    if data["curves"].empty:
        return canvas.message(
            "Nothing to draw: this needs a scored fit that did not diverge, "
            "on a synthetic dataset with one input."
        )
    figure, panels = panel_grid(data, "x", "y", one_ensemble_size=False)
    # A polynomial grows fast beyond the training range, so the scale follows the points within it.
    inside = data["points"].loc[data["points"]["split"] == "test", "y"]

    for axes, panel in panels:
        points, curves = rows_of(data["points"], panel), rows_of(data["curves"], panel)
        shade_unseen(axes, points)
        axes.plot(points["x"], points["y"], ".", ms=2, mew=0, c="0.45", label="Held-out points")
        axes.plot(points["x"], points["signal"], "k--", lw=0.9, zorder=4, label="True signal")
        is_built = len(rows_of(data["to_build"], panel)) > 0
        shown = []
        for role, (name, colour, weight) in LINES.items():
            curve = curves[curves["role"] == role]
            if curve.empty or (name == TO_BUILD and not is_built):
                continue
            axes.plot(curve["x"], curve["mean"], color=colour, lw=weight, zorder=3, label=name)
            if role == "best":
                _bands(axes, curve)
            fit = curve.iloc[0]
            word = "build" if name == TO_BUILD else role
            shown.append(f"{word} {fit['width']}/{fit['depth']}/{fit['ensemble_size']}")
        canvas.corner_text(axes, "\n".join(["  ".join(shown[:2]), "  ".join(shown[2:])]))
        if len(inside):
            room = 0.12 * (inside.max() - inside.min()) or 1.0
            axes.set_ylim(inside.min() - room, inside.max() + room)

    title = "Networks are named width/depth/ensemble size"
    canvas.legend(figure, 4, markerscale=3, title=title)
    return figure


def _bands(axes: Axes, curve: pd.DataFrame) -> None:
    epistemic = curve["epistemic_std"]
    for name, std, alpha in (
        ("± 2 sd, model", epistemic, 0.35),
        ("± 2 sd, model and noise", np.hypot(epistemic, curve["aleatoric_std"]), 0.16),
    ):
        low, high = curve["mean"] - 2 * std, curve["mean"] + 2 * std
        axes.fill_between(curve["x"], low, high, color=canvas.BLUE, alpha=alpha, lw=0, label=name)
