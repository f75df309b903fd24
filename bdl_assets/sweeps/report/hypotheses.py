"""Words the rows of `findings`. A finding of any name is shown, through its statement."""

from collections.abc import Iterator, Sequence

from bdl_assets.core.formatting import in_words
from bdl_assets.pipeline.batches import grouped
from bdl_assets.reporting.finding import Finding, Paragraph, in_a_sentence, topic_of, typical_case
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import spaced_out, tally

_MOST_QUOTED = 2  # more cases than this are counted, and one of them is quoted
_QUESTIONS = {
    "a_network_beats_the_baseline": "Does a network beat the baseline?",
    "captures_the_order": "Is the polynomial's order captured?",
    "cold_posterior_is_better": "Is a cold posterior better?",
    "error_matches_the_oracle": "Is the error as low as the oracle's?",
    "spread_matches_the_oracle": "Is the spread that of the oracle?",
    "rule_beats_a_fixed_network": "Does a fitted rule beat one fixed network?",
    "rule_beats_the_best_single_network": "Does the rule beat the best single network?",
    "rule_is_near_the_best": "Is the rule's network near the best?",
    "metric_fakes_an_optimal_size": "Does the metric fake an optimal ensemble size?",
    "noise_is_recovered": "Is the noise recovered?",
    "predicts_as_well_as_hmc": "Does a method predict as well as HMC?",
    "spread_is_the_noise": "Is the spread the noise?",
}
_DEPTH_TREND, _EVIDENCE = "depth_moves_with_", "_chooses_as_well_as_validation"


def question(name: str) -> str:
    """A finding's name states its hypothesis, which as a heading would read as a fact."""
    if name.startswith(_DEPTH_TREND):
        return f"Does the best depth move {topic_of(name).removeprefix('Depth moves ')}?"
    if name.endswith(_EVIDENCE):
        return f"Does {in_words(name.removesuffix(_EVIDENCE))} choose as well as validation?"
    return _QUESTIONS.get(name, f"{topic_of(name)}?")


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    """One paragraph for each hypothesis, in the order of their names."""
    rows = reader.rows("FROM findings WHERE study = $study ORDER BY ALL")
    for cases in grouped(map(Finding.of_row, rows), lambda finding: finding.name):
        text, evidence = in_a_sentence(cases), " ".join(_sentences(cases))
        yield Paragraph(question(cases[0].name), text, "" if evidence == text else evidence)


def _sentences(cases: Sequence[Finding]) -> Iterator[str]:
    methods = sorted({case.method for case in cases if case.method})
    if len(methods) > 1:
        for method in methods:
            its_cases = [case for case in cases if case.method == method]
            yield f"For {method}, {_tally(its_cases)}."
            # The first method's statement shows what is measured, so the others need only numbers.
            yield _example(its_cases, in_full=method == methods[0])
        return
    if any(case.estimate.verdict for case in cases):
        yield f"{_tally(cases).capitalize()}."
    if len(cases) == _MOST_QUOTED:
        yield from (_quote(case, with_verdict=True) for case in cases)
    else:
        yield _example(cases, in_full=True)


def _example(cases: Sequence[Finding], *, in_full: bool) -> str:
    """Quotes a case that has the prevailing verdict."""
    case = typical_case(cases)
    if len(cases) == 1:
        return _quote(case, with_verdict=False)
    quoted = _quote(case, with_verdict=True) if in_full else f"{case.outcome}."
    return f"A typical case: {quoted}"


def _quote(case: Finding, *, with_verdict: bool) -> str:
    is_swept = case.variant and case.variant != "default"
    details = [
        spaced_out(str(case.variant)) if is_swept else "",
        case.outcome if with_verdict else case.effect_in_words,
    ]
    brackets = f"[{'; '.join(filter(None, details))}]" if any(details) else ""
    return f"{case.statement.removesuffix('.')} {brackets}".strip() + "."


def _tally(cases: Sequence[Finding]) -> str:
    return tally(case.estimate.verdict for case in cases)
