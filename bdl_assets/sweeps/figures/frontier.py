"""Test L1 against parameters, with the frontier and the architectures tied with the best."""

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas, scales
from bdl_assets.reporting.figure import Source, Tables, one_of
from bdl_assets.sweeps.figures import cells
from bdl_assets.sweeps.figures.panels import (
    BEST,
    DATASETS_IN_PAPER,
    NO_USABLE_FITS,
    PANEL,
    TO_BUILD,
    choose_panels,
    noise_floor,
    panel_grid,
    rows_of,
)

RULES = {
    "cheapest_tied": ("Cheapest tied", {"marker": "D", "ms": 6, "mfc": canvas.ORANGE}),
    "best": (BEST, {}),
}


def read(source: Source) -> list[str]:
    cells.read_to_build(source)
    candidates = f"""
  SELECT dataset, method, variant, ensemble_size, count(*) AS cells
  FROM architectures
  WHERE {source.in_study}
  GROUP BY ALL"""
    shown = (
        f"{source.in_study}\n  AND"
        f" {one_of(PANEL, choose_panels(source, candidates, DATASETS_IN_PAPER))}"
    )
    source.query(
        "architectures",
        f"""
SELECT dataset, method, variant, parameters, width, depth, test_l1, test_stderr, tied, frontier
FROM architectures
WHERE {shown}
ORDER BY ALL""",
    )
    source.query(
        "recommendations",
        f"""
SELECT dataset, method, variant, rule, width, depth, parameters, test_l1
FROM recommendations
WHERE rule IN ('best', 'cheapest_tied') AND {shown}
ORDER BY ALL""",
    )
    cells.read_noise_floor(source, "l1", "test")
    return source.fits_behind("architectures", "dataset, method, variant, width, depth")


def draw(data: Tables) -> Figure:
    table = data["architectures"]
    if table.empty:
        return canvas.message(NO_USABLE_FITS)
    figure, panels = panel_grid(data, "Parameters (log scale)", "Test L1 (log scale)")
    costs = scales.log_range(table["parameters"], margin=0.05)

    for axes, panel in panels:
        rows, floor = rows_of(table, panel), noise_floor(data, panel)
        floors = rows_of(data["noise_floor"], panel)["noise_floor"]
        scales.log_y(axes, scales.log_range(rows["test_l1"], floors, margin=0.06))
        axes.set(xscale="log", xlim=costs)
        scales.set_tick_labels(axes.xaxis, scales.log_ticks(*costs))
        for points, colour, name in (
            (rows[~rows["tied"]], "0.65", "Architecture"),
            (rows[rows["tied"]], canvas.BLUE, "Tied with the best"),
        ):
            x, y, error = points["parameters"], points["test_l1"], points["test_stderr"]
            axes.vlines(x, y - error, y + error, color=colour, lw=0.7)
            axes.plot(x, y, "o", c=colour, ms=3, mew=0, label=name)
        edge = rows[rows["frontier"]]
        axes.step(edge["parameters"], edge["test_l1"], "k", where="post", lw=0.8, label="Frontier")
        if floor is not None:
            axes.axhline(floor, color="0.2", ls="--", lw=0.9, label="Noise floor")
        chosen, choices = rows_of(data["recommendations"], panel).set_index("rule"), []
        for rule, (name, style) in RULES.items():
            row = chosen.loc[rule]
            word, mark = rule.removesuffix("_tied"), canvas.STAR | style | {"label": name}
            if rule == "cheapest_tied" and len(rows_of(data["to_build"], panel)):
                word, mark = "build", canvas.DIAMOND | {"label": TO_BUILD}
            axes.plot(row["parameters"], row["test_l1"], **mark)
            choices.append(f"{word} {row['width']} × {row['depth']}")
        canvas.corner_text(axes, f"width × depth: {', '.join(choices)}")

    canvas.legend(figure, 6 if len(panels) > 1 else 3)
    return figure
