"""The section that gives one estimate for each claim, before the cases."""

from typing import Any

from bdl_assets.core.formatting import percent
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.sweeps.analysis.verdicts import CLAIMS, gain_with_bounds, is_under_the_margin
from bdl_assets.sweeps.criteria import Criteria, measure_in_words

_POOLED = "FROM pooled WHERE study = $study ORDER BY method, variant, claim, metric, split, width"
_MOST_MODELS = 12  # of a larger study, the file has the rest


def leading_estimates(reader: Reader) -> list[dict[str, Any]]:
    """Each model's rows of `pooled` by the leading metric, over all widths."""
    leading = Criteria.read(reader).leading
    return [
        row
        for row in reader.rows(_POOLED)
        if (row["metric"], row["split"], row["width"]) == (*leading, None)
    ]


def _read_section(report: Report) -> Values:
    rows = [row for row in report.rows(_POOLED) if row["width"] is None]
    if all(row["cases"] == 1 for row in rows):
        return None
    criteria = Criteria.read(report)
    models = list(dict.fromkeys((row["method"], row["variant"]) for row in rows))
    measures = criteria.measures() if len(models) == 1 else [criteria.leading]
    groups = []
    for claim in CLAIMS:
        lines = [
            row
            | {
                "measure": measure_in_words(*measure),
                "gain": gain_with_bounds(row),
                "varies": _varies(row),
                "is_small": is_under_the_margin(claim, row),
            }
            for measure in measures
            for row in rows
            if (row["claim"], row["metric"], row["split"]) == (claim.name, *measure)
            and (row["method"], row["variant"]) in models[:_MOST_MODELS]
        ]
        groups += [{"claim": claim, "lines": lines}] if lines else []
    return {
        "groups": groups,
        "by_model": len(models) > 1,
        "leading": measure_in_words(*criteria.leading),
        "left_out": max(len(models) - _MOST_MODELS, 0),
        "csv": csv_files({"pooled": report.frame(_POOLED)})["pooled"],
    }


def _varies(row: dict[str, Any]) -> str:
    if row["varies_low"] is None:
        return "–"
    if row["varies_low"] == row["varies_high"]:
        return "within noise"
    return f"{percent(row['varies_low'])} to {percent(row['varies_high'])}"


SECTION = Section("pooled", "Over all functions", "sweeps/templates/pooled.html", _read_section)
