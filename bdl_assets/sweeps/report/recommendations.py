"""What to build, in sentences and as a table of every rule's choice for each dataset and model."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from bdl_assets.core.formatting import change, count, listed, percent
from bdl_assets.inference import method_named
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.reporting.wording import model_name, span
from bdl_assets.sweeps.analysis.recommendations import ENSEMBLE_MARGIN
from bdl_assets.sweeps.choice import read_choices
from bdl_assets.sweeps.criteria import Criteria
from bdl_assets.sweeps.report.race import was_raced

_TITLE = "What to build"
_MOST_MODELS_NAMED = 3
_RECOMMENDATIONS = "FROM recommendations WHERE study = $study ORDER BY ALL"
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


def paragraphs(reader: Reader, *, by_method: bool) -> Iterator[Paragraph]:
    table = reader.frame(_RECOMMENDATIONS)
    if table.empty:
        return
    study = reader.definition
    sentences = [_winning_models(reader)] if study["models"] > 1 else []
    cheapest = table[table["rule"] == "cheapest_tied"]
    subject, best = ("Each model's", "its best") if study["models"] > 1 else ("The", "the best")
    noun = "finalist" if was_raced(reader) else "architecture"
    opening = f"{subject} cheapest {noun} that is tied with {best} on validation rows has"
    if by_method:
        parts = [f"{_architectures(rows)} for {name}" for name, rows in cheapest.groupby("method")]
        sentences.append(f"{opening} {'; '.join(parts)}.")
    else:
        sentences.append(f"{opening} {_architectures(cheapest)}.")
        if not was_raced(reader):
            sentences += _advice(table, study["widths"], study["ensemble_sizes"])
    yield Paragraph(_TITLE, sentences[0], " ".join(sentences[1:]))


def _winning_models(reader: Reader) -> str:
    wins = Counter(model_name(*choice.model) for choice in read_choices(reader))
    named = wins.most_common(_MOST_MODELS_NAMED)
    parts = [f"{name} on {count(datasets, 'dataset')}" for name, datasets in named]
    if rest := wins.total() - sum(datasets for _, datasets in named):
        parts.append(f"others on {rest:,}")
    winners = listed(parts) if len(wins) > 1 else named[0][0]
    return f"The model with the least validation L1 is {winners}; its lead is not tested."


def _architectures(rows: pd.DataFrame) -> str:
    return f"width {span(rows['width'])} and depth {span(rows['depth'])}"


def _advice(table: pd.DataFrame, widths: list[int], sizes: list[int]) -> Iterator[str]:
    by_rule = {rule: rows.set_index(["dataset", "variant"]) for rule, rows in table.groupby("rule")}
    best, cheapest = by_rule["best"], by_rule["cheapest_tied"]
    yield from _saving(cheapest, best)
    yield from _saturation(by_rule["saturating_width"]["width"], widths)
    by_criterion = span(by_rule["information_criterion"]["width"])
    yield f"The information criterion chooses width {by_criterion}."
    if "smallest_ensemble" in by_rule and len(sizes) > 1:
        smallest = span(by_rule["smallest_ensemble"]["ensemble_size"])
        yield (
            f"The smallest ensemble that is tied with the largest ({sizes[-1]}), to within"
            f" {ENSEMBLE_MARGIN:.0%}, has size {smallest}."
        )
    if best["replicates"].min() == 1:
        yield "A choice made on one replicate may be luck."


def _saving(cheapest: pd.DataFrame, best: pd.DataFrame) -> Iterator[str]:
    smaller = cheapest["parameters"] < best["parameters"]
    if not smaller.any():
        return
    size_ratio = (cheapest["parameters"] / best["parameters"])[smaller].median()
    error_ratio = (cheapest["test_l1"] / best["test_l1"])[smaller].median()
    subject = "It"
    if len(best) > 1:
        subject = (
            f"In {smaller.sum():,} of {count(len(best), 'case')} it is smaller than the best;"
            " in their median it"
        )
    yield (
        f"{subject} has {percent(size_ratio)} of the best's parameters, and its test L1 is"
        f" {change(error_ratio)}."
    )


def _saturation(saturating: pd.Series, widths: list[int]) -> Iterator[str]:
    narrower = saturating[saturating < widths[-1]]
    if len(narrower):
        cases = ""
        if len(narrower) < len(saturating):
            cases = f" in {len(narrower):,} of {len(saturating):,} cases"
        yield f"Gains saturate below the widest network{cases}, at width {span(narrower)}."
    elif len(widths) > 1:
        yield f"Gains are not shown to saturate below width {widths[-1]}, the widest tried."


def _read_section(report: Report) -> Values:
    cases = report.rows(_CASES)
    if not cases:
        return None
    choices = {(choice.dataset, *choice.model): choice for choice in read_choices(report)}
    for case in cases:
        case["to_build"] = choices.get((case["dataset"], case["method"], case["variant"]))
        evidence = method_named(case["method"]).CAPABILITIES.evidence
        case["rule"] = {row["rule"]: row for row in case["rules"]}
        case["by_evidence"] = case["rule"].get(evidence.rule) if evidence else None
        case["budgets"] = {row["budget"]: row for row in case["rules"] if row["budget"]}
    return {
        "cases": cases,
        "margin": Criteria.read(report).margin_in_words,
        "margin_share": Criteria.read(report).margin,
        "budgets": sorted({budget for case in cases for budget in case["budgets"]}),
        "csv": csv_files({"recommendations": report.frame(_RECOMMENDATIONS)})["recommendations"],
    }


SECTION = Section("recommendations", _TITLE, "sweeps/templates/recommendations.html", _read_section)
