"""The findings of experiments in words, and the sections that their reports add."""

from collections.abc import Iterator

from bdl_assets.core.formatting import in_words, listed
from bdl_assets.experiments.claims import question
from bdl_assets.pipeline.batches import grouped
from bdl_assets.reporting.caveats import caveats, unconverged_chains
from bdl_assets.reporting.finding import (
    Finding,
    Paragraph,
    in_a_sentence,
    read_findings,
    typical_case,
)
from bdl_assets.reporting.methods_text import data_sentences, methods_section, model_sentences
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values

_MAX_QUOTED = 2  # with more cases than this, one of the prevailing verdict is quoted

_EXPERIMENTS = """
WITH cells AS (
    SELECT DISTINCT experiment, dataset, method, variant, width, depth
    FROM measurements WHERE study = $study
), values_by_key AS (
    SELECT experiment, key,
        string_agg(value, ', ' ORDER BY try_cast(value AS DOUBLE), value) AS value
    FROM (
        SELECT DISTINCT experiment, key, value
        FROM cells JOIN (FROM settings WHERE study = $study) USING (method, variant)
    ) GROUP BY ALL
), settings_text AS (
    SELECT experiment, string_agg(key || ' = ' || value, '; ' ORDER BY key) AS settings
    FROM values_by_key GROUP BY ALL
)
SELECT experiment, settings, list_sort(list(DISTINCT dataset)) AS datasets,
    list_sort(list(DISTINCT method)) AS methods, list_sort(list(DISTINCT width)) AS widths,
    list_sort(list(DISTINCT depth)) AS depths
FROM cells JOIN settings_text USING (experiment) GROUP BY ALL ORDER BY experiment
"""


def paragraphs(reader: Reader) -> list[Paragraph]:
    """A paragraph for each hypothesis, followed by the caveats."""
    hypotheses = grouped(read_findings(reader), lambda finding: finding.name)
    return [*map(_paragraph, hypotheses), *unconverged_chains(reader), *caveats(reader)]


def _paragraph(cases: list[Finding]) -> Paragraph:
    """The statements already hold the effects, so only the verdicts are added."""
    quoted = [typical_case(cases)] if len(cases) > _MAX_QUOTED else cases
    evidence = [
        f"{in_words(case.estimate.verdict or '').capitalize()} — {case.statement}"
        for case in quoted
    ]
    return Paragraph(question(cases[0].name), in_a_sentence(cases), " ".join(evidence))


def _findings(report: Report) -> Values:
    return {"findings": report.findings, "every_case": read_findings(report), "question": question}


def _design(report: Report) -> Values:
    experiments = report.rows(_EXPERIMENTS)
    return {"experiments": experiments} if experiments else None


FINDINGS = Section("findings", "Findings", "experiments/templates/findings.html", _findings)
DESIGN = Section("design", "The study", "experiments/templates/design.html", _design)


def _method_sentences(reader: Reader) -> Iterator[str]:
    names = reader.frame("SELECT DISTINCT experiment FROM measurements WHERE study = $study")
    if len(names):
        yield (
            f"The experiments ({listed(sorted(map(in_words, names['experiment'])))}) follow"
            " Hartmann and Richter (2023), and each used a part of these settings. Effects were"
            " judged by one-sided t tests, paired by replicate, at"
            f" α = {reader.definition['alpha']:.3g}."
        )


METHODS = methods_section(data_sentences, model_sentences, _method_sentences)
