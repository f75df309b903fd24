"""What the study asked for."""

from bdl_assets.reporting.sections import Report, Values
from bdl_assets.sweeps.report.findings import of_experiments

_SETTINGS = """
SELECT method, key, list(value ORDER BY try_cast(value AS DOUBLE), value) AS values
FROM (SELECT DISTINCT method, key, value FROM settings WHERE study = $study)
GROUP BY ALL ORDER BY ALL
"""


_EXPERIMENTS = """
WITH cells AS (SELECT DISTINCT experiment, dataset, method, variant, width, depth
    FROM measurements WHERE study = $study
), settings AS (
    SELECT experiment, key,
        string_agg(value, ', ' ORDER BY try_cast(value AS DOUBLE), value) AS value
    FROM (
        SELECT DISTINCT experiment, key, value
        FROM cells JOIN (FROM settings WHERE study = $study) USING (method, variant)
    ) GROUP BY ALL
), said AS (
    SELECT experiment, string_agg(key || ' = ' || value, '; ' ORDER BY key) AS settings
    FROM settings GROUP BY ALL
)
SELECT experiment, settings, list_sort(list(DISTINCT dataset)) AS datasets,
    list_sort(list(DISTINCT method)) AS methods, list_sort(list(DISTINCT width)) AS widths,
    list_sort(list(DISTINCT depth)) AS depths
FROM cells JOIN said USING (experiment) GROUP BY ALL ORDER BY experiment
"""


def read(report: Report) -> Values:
    if of_experiments(report):
        experiments = report.rows(_EXPERIMENTS)
        return {"experiments": experiments} if experiments else None
    datasets = report.rows(
        "SELECT DISTINCT dataset, signal FROM datasets WHERE study = $study ORDER BY ALL"
    )
    return {"experiments": [], "datasets": datasets, "settings": report.rows(_SETTINGS)}
