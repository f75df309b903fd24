"""The predictive distribution's scores, for each dataset and model."""

from bdl_assets.reports.sections import Report, Values
from bdl_assets.reports.source import csv_files
from bdl_assets.reports.trust import AT_BEST


def read(report: Report) -> Values:
    table = report.frame(AT_BEST).dropna(subset="coverage_90")
    if table.empty:
        return None
    return {
        "rows": table.to_dict("records"),
        "compared": table["hmc_distance"].notna().any(),
        "csv": csv_files({"trust": table})["trust"],
    }
