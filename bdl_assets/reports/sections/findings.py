"""The findings, and every row behind those that are only counted."""

from bdl_assets.reports.findings import all_findings, model_findings
from bdl_assets.reports.hypotheses import outcome
from bdl_assets.reports.sections import Report, Values


def read(report: Report) -> Values:
    if of_model := model_findings(report):
        return {"findings": of_model, "hypotheses": [], "of_model": True}
    rows = report.frame(
        "FROM findings WHERE study = $study ORDER BY finding, dataset, method, variant, width"
    )
    named = rows.fillna({"method": "", "variant": "default", "statement": ""})
    return {
        "findings": all_findings(report),
        "of_model": False,
        "hypotheses": [row.to_dict() | {"outcome": outcome(row)} for _, row in named.iterrows()],
    }
