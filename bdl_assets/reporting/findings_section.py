"""The findings, and every row behind those that are only counted."""

from bdl_assets.core.formatting import in_words
from bdl_assets.reporting.sections import Report, Values
from bdl_assets.sweeps.report.findings import IN_ORDER, all_findings, model_findings, of_experiments
from bdl_assets.sweeps.report.hypotheses import outcome

_SORTED = "FROM findings WHERE study = $study ORDER BY finding, dataset, method, variant, width"


def read(report: Report) -> Values:
    if of_model := model_findings(report):
        return {"findings": of_model, "hypotheses": [], "kind": "model"}
    measured = of_experiments(report)
    rows = report.frame(IN_ORDER if measured else _SORTED)
    named = rows.fillna({"method": "", "variant": "default", "statement": ""})
    return {
        "findings": all_findings(report),
        "kind": "experiments" if measured else "grid",
        "hypotheses": [
            row.to_dict() | {"outcome": in_words(row["verdict"]) if measured else outcome(row)}
            for _, row in named.iterrows()
        ],
    }
