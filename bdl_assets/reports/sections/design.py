"""What the study asked for."""

from bdl_assets.reports.sections import Report, Values

_SETTINGS = """
SELECT method, key, list(DISTINCT value ORDER BY value) AS values
FROM settings WHERE study = $study GROUP BY ALL ORDER BY ALL
"""


def read(report: Report) -> Values:
    datasets = report.rows(
        "SELECT DISTINCT dataset, signal FROM datasets WHERE study = $study ORDER BY ALL"
    )
    return {"datasets": datasets, "settings": report.rows(_SETTINGS)}
