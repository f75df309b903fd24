"""A model's recipes: how each did alone, and its share in the mixture."""

from matplotlib.figure import Figure

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.figures import NO_MODEL, search_fits
from bdl_assets.tabular.wording import excess_in_words, size_in_words

_MAX_SHOWN = 25  # beside those that have a share


def read(source: Source) -> list[str]:
    source.query(
        "candidates",
        f"""
SELECT variant, steps, width, depth, parameters, validation_loss, test_loss, excess, tied, chosen,
    share
FROM candidates
WHERE {source.in_study}
ORDER BY excess, variant, width, depth""",
    )
    return search_fits(source)


def draw(data: Tables) -> Figure:
    table = data["candidates"]
    table = table[(table.index < _MAX_SHOWN) | (table["share"] > 0)][::-1]
    if table.empty:
        return canvas.message(NO_MODEL)
    figure = Figure(figsize=(9, 1.1 + 0.3 * len(table)), layout="constrained")
    alone, mixed = figure.subplots(1, 2, sharey=True)
    names = [
        f"{row.variant} ({size_in_words(row.width, row.depth)}, {row.steps:,} steps)"
        for row in table.itertuples()
    ]
    colours = [canvas.BLUE if share else "0.7" for share in table["share"]]
    bars = alone.barh(names, table["excess"].clip(upper=1), color=colours)
    labels = [excess_in_words(excess) if excess else "best" for excess in table["excess"]]
    alone.bar_label(bars, labels, padding=3, size=8)
    alone.set_title("A   Loss above the best recipe's", loc="left")
    bars = mixed.barh(names, table["share"], color=colours)
    labels = [f"{share:.0%}" if share else "" for share in table["share"]]
    mixed.bar_label(bars, labels, padding=3, size=8)
    mixed.set_title("B   Share in the model", loc="left")
    for axes in (alone, mixed):
        axes.set(xticks=[], xmargin=0.15)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)
    return figure
