"""The columns that a model's prediction, and its uncertainty, depend on."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.tabular.figures import NO_MODEL, model_and_search_fits
from bdl_assets.tabular.wording import labels_of

MAX_COLUMNS = 25


def read(source: Source) -> list[str]:
    source.query(
        "importances",
        f"""
SELECT input, importance, low, high, uncertainty
FROM importances
WHERE {source.in_study}
ORDER BY importance DESC, input""",
    )
    return model_and_search_fits(source)


def draw(data: Tables) -> Figure:
    if (whole := data["importances"]).empty:
        return canvas.message(NO_MODEL)
    table = whole[:MAX_COLUMNS][::-1]
    figure = Figure(figsize=(9, 1.3 + 0.26 * len(table)), layout="constrained")
    error, uncertainty = figure.subplots(1, 2, sharey=True)
    places, colours = np.arange(len(table)), np.where(table["low"] > 0, canvas.BLUE, "0.7")
    error.barh(places, table["importance"], color=colours)
    error.hlines(places, table["low"], table["high"], color="0.2", lw=1)
    error.axvline(0, color="0.2", lw=0.8)
    error.set_yticks(places, list(labels_of(table["input"], 30).values()))
    error.set(xlabel="Rise in the held-out error when shuffled", ymargin=0.02)
    first = f" ({len(table)} of {len(whole)} columns)" if len(table) < len(whole) else ""
    error.set_title(f"A   The prediction{first}", loc="left")
    uncertainty.barh(places, table["uncertainty"], color=canvas.ORANGE)
    uncertainty.set(xlabel="Mean change in it when shuffled")
    uncertainty.xaxis.set_major_formatter(PercentFormatter(1))
    uncertainty.set_title("B   The uncertainty", loc="left")
    return figure
