"""What tuning chose, and which of its choices lie on the edge of their lists."""

from collections.abc import Iterator

from bdl_assets.core.formatting import listed
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import MODELS, Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.study.cells import is_tuned

_TITLE = "Tuned settings"
_ROWS = "FROM tuned_settings WHERE study = $study ORDER BY ALL"
_JUDGED = "SELECT DISTINCT method, variant FROM verdicts WHERE study = $study ORDER BY ALL"
_TALLIES = """
SELECT method, key, tried, list(value) AS chosen, count(edge) AS on_edge,
    list(DISTINCT value ORDER BY value) FILTER (edge IS NOT NULL) AS edges
FROM tuned_settings WHERE study = $study GROUP BY ALL ORDER BY ALL
"""


def leading_models(reader: Reader) -> list[tuple[str, str]]:
    """Those whose verdicts the first screen sums up: the tuned ones, if any has verdicts."""
    judged = reader.rows(_JUDGED) or reader.rows(MODELS)
    models = [(row["method"], row["variant"]) for row in judged]
    return [model for model in models if is_tuned(model[1])] or models


def scope_of_claims(reader: Reader) -> str:
    """Which training the first screen's verdicts are about."""
    models = leading_models(reader)
    methods = {method for method, _ in models}
    others = {row["method"] for row in reader.rows(MODELS)} - methods
    whose = f"{listed(methods)}, " if others and len(methods) == 1 else ""
    if models and is_tuned(models[0][1]):
        return f"{whose}tuned"
    return whose + ("untuned" if len(models) > 1 else "for one recipe")


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    if not (tallies := reader.rows(_TALLIES)):
        return
    sentences = ["Each dataset and architecture has its own values."]
    for row in tallies:
        name = row["key"]
        if reader.definition["models"] > 1:
            name += f" of {row['method']}"
        if row["on_edge"]:
            sentences.append(
                f"For {name}, {row['on_edge']:,} of {len(row['chosen']):,} choices lie on an edge"
                f" of the list, at {listed(row['edges'])}; a value beyond it may be better."
            )
        else:
            sentences.append(f"For {name}, no choice lies on an edge of the list.")
    on_edge, chosen = sum(r["on_edge"] for r in tallies), sum(len(r["chosen"]) for r in tallies)
    text = f"Of {chosen:,} tuned values, {on_edge:,} lie at an end of the list that was tried"
    text += ", so a value beyond it may be better." if on_edge else "."
    yield Paragraph(_TITLE, text, " ".join(sentences))


def method_sentences(reader: Reader) -> Iterator[str]:
    lists = dict.fromkeys(
        f"{row['key']} ({', '.join(row['tried'])})" for row in reader.rows(_TALLIES)
    )
    if lists:
        yield (
            f"For each dataset and architecture, successive halving (Karnin et al. 2013) chose"
            f" {listed(lists)} on validation rows that served nothing else."
        )


def _read_section(report: Report) -> Values:
    if not (tallies := report.rows(_TALLIES)):
        return None
    table = report.frame(_ROWS).drop(columns="tried")
    return {"tallies": tallies, "csv": csv_files({"tuned_settings": table})["tuned_settings"]}


SECTION = Section("tuning", _TITLE, "sweeps/templates/tuning.html", _read_section)
