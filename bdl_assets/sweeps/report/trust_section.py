"""The predictive distribution's scores, for each dataset and model."""

from bdl_assets.reporting.sections import Report, Values
from bdl_assets.reporting.figure import csv_files
from bdl_assets.sweeps.report.trust import AT_BEST


def read(report: Report) -> Values:
    table = report.frame(AT_BEST).dropna(subset="coverage_90")
    if table.empty:
        return None
    return {
        "rows": table.to_dict("records"),
        "compared": table["hmc_distance"].notna().any(),
        "csv": csv_files({"trust": table})["trust"],
    }
