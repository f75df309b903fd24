"""The figures that have been drawn, each with its PDF, its data and its SQL."""

from bdl_assets.reporting.sections import Report, Values
from bdl_assets.sweeps.figures.catalogue import FIGURES


def read(report: Report) -> Values:
    drawn = report.drawn()
    figures = [
        {
            "spec": spec,
            "queries": drawn[name],
            "png": report.folder / f"{name}.png",
            "files": [report.folder / f"{name}.pdf", *sorted(report.folder.glob(f"{name}.*.csv"))],
        }
        for name, spec in FIGURES.items()
        if name in drawn
    ]
    return {"figures": figures} if figures else None
