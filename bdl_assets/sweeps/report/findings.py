"""A sweep's results in plain sentences, worded from the tables that `analysis` fills."""

from collections.abc import Iterator

from bdl_assets.reporting.caveats import caveats, unconverged_chains
from bdl_assets.reporting.finding import Finding, Paragraph
from bdl_assets.reporting.reader import MODELS, Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.sweeps.report import (
    claims,
    controls,
    hypotheses,
    race,
    recommendations,
    tuning,
    uncertainty,
)

_ANY_TABLE = "FROM datasets WHERE study = $study AND signal = 'table' LIMIT 1"
_CASES = "FROM findings WHERE study = $study ORDER BY finding, dataset, method, variant, width"


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    verdicts = reader.frame(claims.VERDICT_ROWS)
    if race.was_raced(reader):
        yield from race.paragraphs(reader)
        yield from recommendations.paragraphs(reader, by_method=reader.definition["models"] > 1)
    elif verdicts.empty:
        yield Paragraph("No verdicts", "The study has not been judged yet.")
    else:
        several_methods = verdicts["method"].nunique() > 1
        yield from claims.paragraphs(reader, verdicts)
        yield from controls.swept_settings(reader, name_methods=several_methods)
        if not several_methods:
            yield from controls.single_runs(reader)
        by_method = len({row["method"] for row in reader.rows(MODELS)}) > 1
        yield from recommendations.paragraphs(reader, by_method=by_method)
    yield from tuning.paragraphs(reader)
    yield from uncertainty.paragraphs(reader)
    yield from unconverged_chains(reader)
    yield from hypotheses.paragraphs(reader)
    if reader.rows(_ANY_TABLE):
        yield Paragraph(
            "One table",
            "Replicates are folds of the same rows and not fresh data.",
            "The bounds are widened for that (Nadeau and Bengio 2003), so beyond some point more"
            " replicates settle nothing.",
        )
    yield from caveats(reader)


def _read_section(report: Report) -> Values:
    hypothesis_cases = [Finding.of_row(row) for row in report.rows(_CASES)]
    return {
        "findings": report.findings,
        "hypotheses": hypothesis_cases,
        "question": hypotheses.question,
    }


SECTION = Section("findings", "Findings", "sweeps/templates/findings.html", _read_section)
