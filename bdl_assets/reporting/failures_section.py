"""How many fits collapsed, diverged or did not converge, and where."""

from bdl_assets.reporting.reader import FIT_COUNTS
from bdl_assets.reporting.sections import Report, Values

_WORST = """
SELECT method, variant, width, depth, count(*) AS fits,
    count(*) FILTER (status = 'collapsed') AS collapsed,
    count(*) FILTER (status = 'diverged') AS diverged,
    count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged,
    count(*) OVER () AS places
FROM fits WHERE study = $study
GROUP BY method, variant, width, depth HAVING collapsed + diverged + unconverged > 0
ORDER BY collapsed + diverged DESC, unconverged DESC, method, variant, width, depth LIMIT 15
"""


def read(report: Report) -> Values:
    totals = report.rows(FIT_COUNTS)
    return {"totals": totals, "worst": report.rows(_WORST)} if totals else None
