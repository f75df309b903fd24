"""Each method's bands with the true signal subtracted, so that thin bands can be seen."""

import numpy as np
from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.sweeps.figures import cells, models
from bdl_assets.sweeps.figures.panels import PANEL, choose_panels, panel_grid, rows_of, shade_unseen


def read(source: Source) -> list[str]:
    cells.read_to_build(source)
    best = f"curves JOIN fits USING (study, fit_id)\nWHERE {source.in_study} AND role = 'best'"
    candidates = f"""
  SELECT dataset, method, variant, max(ensemble_size) AS ensemble_size, count(mean) AS cells
  FROM {best}
  GROUP BY ALL"""
    panels = choose_panels(source, candidates, models.PREFERRED)
    curves = source.query(
        "curves",
        f"""
SELECT dataset, method, variant, width, depth, converged, fit_id,
  x, mean, raw_std, epistemic_std, aleatoric_std
FROM {best} AND mean IS NOT NULL
  AND {one_of(PANEL, panels)}
ORDER BY ALL""",
    )
    cells.read_points(source)
    return sorted(set(curves["fit_id"]))


def draw(data: Tables) -> Figure:
    if data["curves"].empty or data["points"].empty:
        return canvas.message("Nothing to draw: this needs a scored fit on data with one input.")
    figure, panels = panel_grid(
        data, "x", "Difference from the true signal", one_ensemble_size=False
    )
    for axes, panel in panels:
        points, curve = rows_of(data["points"], panel), rows_of(data["curves"], panel)
        if points.empty or curve.empty:
            continue
        x, noise = curve["x"], points["y"] - points["signal"]
        error = curve["mean"] - np.interp(x, points["x"], points["signal"])
        total_std = np.hypot(curve["epistemic_std"], curve["aleatoric_std"])
        shade_unseen(axes, points)
        axes.plot(points["x"], noise, ".", ms=2, mew=0, c="0.45", label="Held-out points")
        for name, std, colour, alpha in (
            ("± 2 sd, model and noise, scaled", total_std, canvas.BLUE, 0.18),
            ("± 2 sd of the draws, unscaled", curve["raw_std"], canvas.ORANGE, 0.35),
        ):
            band = error - 2 * std, error + 2 * std
            axes.fill_between(x, *band, color=colour, alpha=alpha, lw=0, label=name)
        axes.axhline(0, color="k", ls="--", lw=0.8)
        axes.plot(x, error, color=canvas.BLUE, lw=1.1, label="Mean")
        y_limit = 7 * noise.std() or 1.0
        axes.set_ylim(-y_limit, y_limit)
        fit = curve.iloc[0]
        note = f"best: width {fit['width']}, depth {fit['depth']}"
        if curve["width"].isna().all():
            note = "no architecture"
        if not curve["converged"].fillna(True).all():
            note += ", unconverged"
        for built in rows_of(data["to_build"], panel).itertuples():
            note += f"\nto build: width {built.width}, depth {built.depth}"
        canvas.corner_text(axes, note)
    canvas.legend(figure, 4 if len(panels) > 1 else 2)
    return figure
