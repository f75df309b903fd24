"""The results in the order of the sheet, with the best so far."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bdl_assets.campaigns.figures import read_campaign, target_label
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables

_FEW = 300  # results that are drawn as large dots


def read(source: Source) -> list[str]:
    read_campaign(source)
    source.query(
        "results",
        f"""
SELECT row_number() OVER so_far AS number, row, y,
    CASE goal WHEN 'maximize' THEN max(y) OVER so_far WHEN 'minimize' THEN min(y) OVER so_far END
        AS best_so_far
FROM campaign_results JOIN campaigns USING (study)
WHERE {source.in_study}
WINDOW so_far AS (ORDER BY row)
ORDER BY row""",
    )
    return []


def draw(data: Tables) -> Figure:
    results = data["results"]
    if results.empty:
        return canvas.message("Nothing to draw yet: the sheet has no results.")
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    axes, few = figure.subplots(), len(results) <= _FEW
    x, best = results["number"], results["best_so_far"]
    axes.plot(x, results["y"], "o", c=canvas.BLUE, ms=4 if few else 1.5, label="Result")
    axes.set_rasterization_zorder(None if few else 2.1)
    if best.notna().all():
        label = f"Best so far, now {best.iloc[-1]:.6g}"
        axes.step(x, best, where="post", c="0.2", zorder=2.2, label=label)
    axes.set(xlabel="Results, in the order of the sheet", ylabel=target_label(data))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    axes.ticklabel_format(axis="y", useOffset=False)
    canvas.legend(figure)
    return figure
