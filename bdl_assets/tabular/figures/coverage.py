"""A model's coverage at each level, and by region."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.coverage_check import LEVEL, CoverageCheck
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import labels_of


def read(source: Source) -> list[str]:
    source.query(
        "coverages",
        f"""
SELECT split_by, region, level, n, coverage, band_low, band_high
FROM coverages
WHERE {source.in_study}
ORDER BY position""",
    )
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    table = data["coverages"]
    if table.empty:
        return canvas.message(NO_MODEL)
    overall, regions = table[table["split_by"].isna()], CoverageCheck.of(table).regions
    figure = Figure(figsize=(10.5, max(4, 1.2 + 0.17 * len(regions))), layout="constrained")
    left, right = figure.subplots(1, 2)
    band = overall["level"], overall["band_low"], overall["band_high"]
    left.fill_between(*band, color="0.85", lw=0, label="95% binomial band")
    left.plot(overall["level"], overall["coverage"], "o-", c=canvas.BLUE, ms=3, label="Observed")
    left.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Nominal coverage", ylabel="Observed coverage")
    left.set_box_aspect(1)
    left.set_anchor("N")
    left.set_title("A   All rows", loc="left")

    heights = (1 + 0.7 * (regions["split_by"] != regions["split_by"].shift())).cumsum()
    right.hlines(heights, regions["band_low"], regions["band_high"], color="0.85", lw=6)
    right.axvline(LEVEL, color="0.2", ls="--", lw=0.8)
    short = regions["falls_short"]
    right.plot(regions["coverage"][~short], heights[~short], "o", c=canvas.BLUE, ms=4)
    if short.any():
        right.plot(
            regions["coverage"][short],
            heights[short],
            "o",
            c=canvas.ORANGE,
            ms=4,
            label="Falls short",
        )
    splits, places = labels_of(regions["split_by"], 26), labels_of(regions["region"], 30)
    labels = [
        f"{splits[row.split_by]}: {places[row.region]} ({row.n:,})" for row in regions.itertuples()
    ]
    right.set_yticks(heights, labels, size=7.5)
    right.set(ylim=(heights.max() + 1, 0.7), xlabel="Coverage at the level 90%")
    right.set_title("B   By region (rows)", loc="left")
    for axis in (left.xaxis, left.yaxis, right.xaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.legend(figure)
    return figure
