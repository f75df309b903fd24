"""Every claim's cases by their verdict, small enough for a phone."""

import numpy as np
from matplotlib.figure import Figure

from bdl_assets.core.formatting import in_words
from bdl_assets.experiments.claims import claims_of
from bdl_assets.reporting import canvas
from bdl_assets.reporting.figure import Source, Tables
from bdl_assets.stats.bounds import Verdict

_COLOURS = {  # of a bar and of the count in it
    Verdict.NOT_SUPPORTED: (canvas.ORANGE, "white"),
    Verdict.SUPPORTED: (canvas.BLUE, "white"),
    Verdict.INCONCLUSIVE: ("0.75", "black"),
    Verdict.EXPLORATORY: ("0.9", "black"),
}


def read(source: Source) -> list[str]:
    source.query(
        "verdicts",
        f"""
SELECT finding, verdict, dataset, method, variant, width
FROM findings
WHERE {source.in_study}
ORDER BY rowid""",
    )
    measured = f"SELECT DISTINCT fit_id FROM measurements WHERE {source.in_study} ORDER BY ALL"
    return [fit_id for (fit_id,) in source.connection.sql(measured).fetchall()]


def draw(data: Tables) -> Figure:
    cases = data["verdicts"]
    claims = claims_of(zip(cases["finding"], cases["verdict"], strict=True))
    if not claims:
        return canvas.message("Nothing to draw yet: no claim has a verdict.")
    figure = Figure(figsize=(4, 0.75 + 0.145 * len(claims)), layout="constrained")
    axes = figure.subplots()
    texts, left = [claim.text for claim in claims], np.zeros(len(claims))
    for verdict, (colour, ink) in _COLOURS.items():
        shares = np.array([claim.share(verdict) for claim in claims])
        if shares.any():
            bars = axes.barh(texts, shares, 0.88, left, color=colour, label=in_words(verdict))
            counts = [str(claim.cases[verdict] or "") for claim in claims]
            axes.bar_label(bars, counts, label_type="center", color=ink, size=8)
            left = left + shares
    axes.set(xlim=(0, 1), ylim=(len(claims) - 0.5, -0.5), xticks=[], xlabel="Cases, by verdict")
    axes.tick_params(labelsize=8.5, length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, handlelength=1, columnspacing=1, fontsize=8)
    return figure
