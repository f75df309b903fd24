"""A row for each dataset and model, with every rule's choice."""

from bdl_assets.reporting.sections import Report, Values
from bdl_assets.reporting.figure import csv_files
from bdl_assets.sweeps.analysis.evidence import RULES

_CASES = """
WITH tied AS (
    SELECT dataset, method, variant, count(*) AS compared,
        list([width, depth] ORDER BY parameters, depth) FILTER (tied) AS tied
    FROM architectures WHERE study = $study GROUP BY ALL
), floors AS (
    SELECT dataset, avg(value) AS noise_floor FROM baselines
    WHERE study = $study AND predictor = 'signal' AND split = 'test' AND metric = 'l1' GROUP BY ALL
), advice AS (
    SELECT dataset, method, variant, list(recommendations ORDER BY rule, budget) AS rules
    FROM recommendations WHERE study = $study GROUP BY ALL
)
FROM advice JOIN tied USING (dataset, method, variant) LEFT JOIN floors USING (dataset)
ORDER BY dataset, method, variant
"""


def read(report: Report) -> Values:
    cases = report.rows(_CASES)
    if not cases:
        return None
    for case in cases:
        case["rule"] = {row["rule"]: row for row in case["rules"]}
        case["by_evidence"] = case["rule"].get(RULES.get(case["method"]))
        case["budgets"] = {row["budget"]: row for row in case["rules"] if row["budget"]}
    table = report.frame("FROM recommendations WHERE study = $study ORDER BY ALL")
    return {
        "cases": cases,
        "budgets": sorted({budget for case in cases for budget in case["budgets"]}),
        "csv": csv_files({"recommendations": table})["recommendations"],
    }
