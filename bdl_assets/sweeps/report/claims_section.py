"""The verdicts, counted by claim and measure, and by dataset."""

from typing import Any

import pandas as pd

from bdl_assets.reporting.sections import Report, Values
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.wording import VERDICTS, median_row, tally
from bdl_assets.sweeps.report.claims import (
    CLAIMS,
    MEASURES,
    VERDICT_ROWS,
    gain_of,
    measured,
    to_settle,
)


def read(report: Report) -> Values:
    verdicts = report.frame(VERDICT_ROWS)
    if verdicts.empty:
        return None
    explored = verdicts["verdict"] == "exploratory"
    kinds = VERDICTS[3:] if explored.all() else VERDICTS if explored.any() else VERDICTS[:3]
    groups = [
        {
            "claim": claim,
            "method": method if verdicts["method"].nunique() > 1 else None,
            "reasons": sorted(set(rows["reason"].dropna())),
            "lines": {
                name: _line(measured(rows, *key))
                for key, name in MEASURES.items()
                if len(measured(rows, *key))
            },
        }
        for claim in CLAIMS
        for method, rows in verdicts[verdicts["claim"] == claim.name].groupby("method")
    ]
    cases = measured(verdicts).groupby(["dataset", "method", "variant", "claim"])["verdict"]
    return {
        "claims": CLAIMS,
        "kinds": kinds,
        "groups": groups,
        "by_dataset": cases.agg(tally).unstack().to_dict("index"),
        "csv": csv_files({"verdicts": verdicts})["verdicts"],
    }


def _line(rows: pd.DataFrame) -> dict[str, Any]:
    median, needed = median_row(rows), to_settle(rows)
    return {
        "counts": rows["verdict"].value_counts().to_dict(),
        "gain": "–" if median is None else gain_of(median),
        "needed": "–"
        if needed is None
        else "too many"
        if needed == float("inf")
        else f"{needed:,.0f}",
    }
