"""The cells and figures that are yet to be made."""

from bdl_assets.reports.sections import Report, Values
from bdl_assets.reports.summary import GAPS


def read(report: Report) -> Values:
    drawn = report.drawn()
    gaps, undrawn = report.rows(GAPS), [name for name in report.expected if name not in drawn]
    return {"gaps": gaps, "undrawn": undrawn} if gaps or undrawn else None
