"""The cells and figures that are yet to be made."""

from bdl_assets.reporting.reader import GAPS
from bdl_assets.reporting.sections import Report, Values


def read(report: Report) -> Values:
    drawn = report.drawn()
    gaps, undrawn = report.rows(GAPS), [name for name in report.expected if name not in drawn]
    return {"gaps": gaps, "undrawn": undrawn} if gaps or undrawn else None
