"""Words the rows of `findings`. A finding of any name is shown, through its statement."""

import math
from collections.abc import Iterator, Sequence

from bdl_assets.pipeline.batches import grouped
from bdl_assets.reporting.finding import Finding, Paragraph, topic_of
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import spaced_out, tally

_MOST_QUOTED = 2  # more cases than this are counted, and one of them is quoted


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    """One paragraph for each hypothesis, in the order of their names."""
    rows = reader.rows("FROM findings WHERE study = $study ORDER BY ALL")
    for cases in grouped(map(Finding.of_row, rows), lambda finding: finding.name):
        yield Paragraph(topic_of(cases[0].name), " ".join(_sentences(cases)))


def _sentences(cases: Sequence[Finding]) -> Iterator[str]:
    methods = sorted({case.method for case in cases if case.method})
    if len(methods) > 1:
        for method in methods:
            yield _summary(method, [case for case in cases if case.method == method])
        if example := next((case.statement for case in cases if case.statement), None):
            yield f"For example: {example}"
    elif len(cases) <= _MOST_QUOTED:
        yield from map(_quote, cases)
    else:
        yield f"This is {_tally(cases)}."
        median = _median(cases)
        yield f"The median case: {_quote(median)}" if median else f"One case: {_quote(cases[0])}"


def _summary(method: str, cases: Sequence[Finding]) -> str:
    verdicts, median = f"For {method}, {_tally(cases)}", _median(cases)
    if median is None:
        return f"{verdicts}."
    if len(cases) == 1:
        return f"{verdicts}, with {median.effect_in_words}."
    return f"{verdicts}, with median {median.effect_in_words}."


def _quote(case: Finding) -> str:
    parts = [case.statement] if case.statement else []
    if case.outcome:
        is_swept = case.variant and case.variant != "default"
        model = f" for {spaced_out(str(case.variant))}" if is_swept else ""
        parts.append(f"Verdict{model}: {case.outcome}.")
    return " ".join(parts)


def _tally(cases: Sequence[Finding]) -> str:
    return tally(case.estimate.verdict for case in cases)


def _median(cases: Sequence[Finding]) -> Finding | None:
    """It is a real case, so it has real bounds. Of two in the middle, it is the lower."""
    known = [case for case in cases if not math.isnan(case.estimate.effect)]
    known.sort(key=lambda case: case.estimate.effect)
    return known[(len(known) - 1) // 2] if known else None
