"""The paper's three claims beside their verdicts, in sentences and as a section of the report."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bdl_assets.core.formatting import count, in_words, listed, percent
from bdl_assets.reporting.answer import ClaimVerdict
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.finding import UNDER_THE_MARGIN, Paragraph, topic_of
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.reporting.wording import (
    UNTESTED,
    model_name,
    overall,
    span,
    tally,
    typical_position,
)
from bdl_assets.stats.bounds import Verdict
from bdl_assets.sweeps.analysis.verdicts import (
    CLAIMS,
    NO_OPTIMAL_WIDTH,
    NO_ROOM,
    Claim,
    gain_with_bounds,
    is_under_the_margin,
)
from bdl_assets.sweeps.criteria import LEADING_VERDICTS, Criteria, measure_in_words
from bdl_assets.sweeps.report.pooled import leading_estimates
from bdl_assets.sweeps.report.tuning import leading_models, scope_of_claims

_MOST_MODELS_POOLED = 4  # in a paragraph; the section on all functions has more
VERDICT_ROWS = "FROM verdicts WHERE study = $study ORDER BY ALL"
_LEADING_ROWS = f"FROM {LEADING_VERDICTS} WHERE study = $study ORDER BY ALL"


def in_a_word(reader: Reader) -> list[ClaimVerdict]:
    """Each claim's verdict by the leading metric, over the leading models' tested cases."""
    rows, pooled = _of_leading_models(reader)
    rows = _tested(rows)
    return [
        ClaimVerdict(
            claim.in_short,
            overall(rows.loc[rows["claim"] == claim.name, "verdict"]),
            _pooled_gain(claim, pooled.get(claim.name)),
        )
        for claim in CLAIMS
    ]


def _of_leading_models(reader: Reader) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
    """Their cases by the leading metric and, if there is one such model, its pooled estimates."""
    models, rows = leading_models(reader), reader.frame(_LEADING_ROWS)
    pooled = {
        row["claim"]: row
        for row in leading_estimates(reader)
        if models == [(row["method"], row["variant"])]
    }
    return rows[pd.MultiIndex.from_frame(rows[["method", "variant"]]).isin(models)], pooled


def _in_a_sentence(
    claim: Claim, cases: pd.DataFrame, pooled: dict[str, Any] | None, criteria: Criteria
) -> str:
    """It rests on the same cases as the first screen, and has the same number. No full stop."""
    if (typical := _typical(_tested(cases))) is None:
        return f"Nothing can be concluded: {_reasons(cases) or 'there is no case'}"
    quoted, scope = (pooled, "On average") if pooled else (typical, "In a typical case")
    is_shown = any(
        pd.notna(bound := quoted[key]) and sign * bound > 0
        for key, sign in (("effect_low", 1), ("effect_high", -1))
    )
    doubt = "" if is_shown else ", which may be chance"
    return (
        f"{scope}, {claim.favoured} has {_less_or_more(quoted['effect'])}"
        f" {measure_in_words(*criteria.leading)} than {claim.rival}{doubt}; the paper's claim is"
        f" {_tally(cases)}"
    )


def _less_or_more(gain: float) -> str:
    return f"{percent(abs(gain))} {'more' if gain < 0 else 'less'}"


def _pooled_gain(claim: Claim, row: dict[str, Any] | None) -> str:
    """A number without bounds is shown only where noise does not decide it."""
    is_settled = row and row["verdict"] in (Verdict.SUPPORTED, Verdict.NOT_SUPPORTED)
    subject = "middle" if claim.is_inner else "widest"
    return f"{subject}: {_less_or_more(row['effect'])} error" if row and is_settled else ""


def tallies(reader: Reader) -> dict[str, str]:
    """Counts each claim's verdicts by the leading metric, for the index of reports."""
    by_claim = dict(iter(reader.frame(_LEADING_ROWS).groupby("claim")))
    return {
        topic_of(claim.name): _tally(by_claim[claim.name])
        for claim in CLAIMS
        if claim.name in by_claim
    }


def paragraphs(reader: Reader, verdicts: pd.DataFrame) -> Iterator[Paragraph]:
    """One paragraph for each claim, which is brief if there are several methods."""
    criteria, pooled = Criteria.read(reader), leading_estimates(reader)
    leading, pooled_by_claim = _of_leading_models(reader)
    scope = f" ({scope_of_claims(reader)})" if reader.definition["models"] > 1 else ""
    for claim in CLAIMS:
        cases = leading[leading["claim"] == claim.name]
        text = _in_a_sentence(claim, cases, pooled_by_claim.get(claim.name), criteria)
        rows = verdicts[verdicts["claim"] == claim.name]
        sentences = [f"The paper finds that {claim.in_paper}."]
        if claim is NO_OPTIMAL_WIDTH:
            sentences.append(
                f"We test that the widest is within {criteria.margin_in_words} of all narrower"
                " ones."
            )
        sentences += _pooled_answer([row for row in pooled if row["claim"] == claim.name])
        if verdicts["method"].nunique() > 1:
            sentences += _answer_by_method(rows, criteria)
        else:
            sentences += _answer(claim, rows, criteria, axis=reader.definition[claim.axis_column])
        yield Paragraph(claim.axis.capitalize(), f"{text}{scope}.", " ".join(sentences))


def _pooled_answer(by_model: list[dict[str, Any]]) -> Iterator[str]:
    for row in by_model if len(by_model) <= _MOST_MODELS_POOLED else ():
        if row["cases"] == 1 or row["reason"]:
            continue
        verdict = in_words(row["verdict"])
        if len(by_model) == 1:
            yield f"Pooled, that is {verdict}. {row['statement']}"
        else:
            model = model_name(row["method"], row["variant"])
            yield f"Pooled for {model}, it is {verdict}, with a gain of {gain_with_bounds(row)}."


def _tested(rows: pd.DataFrame) -> pd.DataFrame:
    """A case without an effect, such as one that is not trained yet, is evidence of nothing."""
    return rows[rows["effect"].notna()]


def _typical(tested: pd.DataFrame) -> pd.Series | None:
    if tested.empty:
        return None
    return tested.iloc[typical_position(list(tested["verdict"]), list(tested["effect"]))]


def _tally(rows: pd.DataFrame) -> str:
    tested = _tested(rows)
    if tested.empty:
        return UNTESTED
    untested = (
        f", with {len(rows) - len(tested):,} more untested" if len(tested) < len(rows) else ""
    )
    return tally(tested["verdict"]) + untested


def _judged_by(verdicts: pd.DataFrame, metric: str, split: str) -> pd.DataFrame:
    return verdicts[(verdicts["metric"] == metric) & (verdicts["split"] == split)]


def _answer(
    claim: Claim, verdicts: pd.DataFrame, criteria: Criteria, axis: list[int]
) -> Iterator[str]:
    rows = _judged_by(verdicts, *criteria.leading)
    if rows["reason"].notna().all():
        yield f"Nothing can be concluded here: {_reasons(rows)}."
        for clause in _effect_clauses(claim, rows[rows["verdict"] == Verdict.EXPLORATORY]):
            yield f"Only exploratory, and so possibly noise: {clause}."
        yield from _small_effects(claim, rows, criteria)
        return
    yield (
        f"Over {claim.axis}s {axis[0]} to {axis[-1]}, by {measure_in_words(*criteria.leading)},"
        f" that is {_tally(rows)}{_support_by_dataset(_tested(rows))}."
    )
    for clause in _effect_clauses(claim, rows):
        yield f"{clause[0].upper()}{clause[1:]}."
    yield from _open_cases(rows)
    yield from _small_effects(claim, rows, criteria)
    yield from _other_measures(verdicts, criteria)


def _answer_by_method(verdicts: pd.DataFrame, criteria: Criteria) -> Iterator[str]:
    methods_by_answer: dict[str, list[str]] = {}
    leading = _judged_by(verdicts, *criteria.leading)
    for method, rows in leading.groupby("method"):
        if rows["reason"].notna().all():
            answer = f"nothing can be concluded: {_reasons(rows)}"
        else:
            answer = f"that is {_tally(rows)}"
            if rows["reason"].notna().any():
                answer += f" ({_reasons(rows)})"
        methods_by_answer.setdefault(answer, []).append(method)
    yield f"We judge by {measure_in_words(*criteria.leading)}."
    for answer, methods in methods_by_answer.items():
        yield f"For {listed(methods)}, {answer}."
    if leading["reason"].isna().any():
        yield from _other_measures(verdicts, criteria, "Over all methods, out")


def _reasons(rows: pd.DataFrame) -> str:
    reasons = rows["reason"].value_counts()
    if len(reasons) == 1 and reasons.sum() == len(rows):
        return str(reasons.index[0])
    return "; ".join(f"in {count(cases, 'case')}, {reason}" for reason, cases in reasons.items())


def _support_by_dataset(rows: pd.DataFrame) -> str:
    shares = (rows["verdict"] == Verdict.SUPPORTED).groupby(rows["dataset"]).mean()
    if len(shares) in (1, len(rows)) or not (shares > 0.5).any():
        return ""
    most, every = (shares > 0.5).sum(), (shares == 1).sum()
    return f"; of {len(shares):,} datasets, {most:,} support it in most cases and {every:,} in all"


def _effect_clauses(claim: Claim, rows: pd.DataFrame) -> Iterator[str]:
    tested = _tested(rows)
    if (typical := _typical(tested)) is not None:
        effect = claim.effect.format(gain_with_bounds(typical))
        if tested["verdict"].nunique() > 1:
            yield f"in the median of the cases that are {in_words(typical['verdict'])}, {effect}"
        else:
            yield f"in the median case, {effect}" if len(tested) > 1 else effect
    best = rows.loc[rows["verdict"] == Verdict.SUPPORTED, "best"]
    if len(best) and claim is not NO_OPTIMAL_WIDTH:
        yield f"where it is supported, the best {claim.axis} is {span(best)}"


def _small_effects(claim: Claim, rows: pd.DataFrame, criteria: Criteria) -> Iterator[str]:
    if small := sum(is_under_the_margin(claim, row) for row in rows.to_dict("records")):
        yield f"In {count(small, 'case')} the {claim.small_effect} is {UNDER_THE_MARGIN}."
    if (rows["reason"] == NO_ROOM).any() and "signal_l1" not in criteria.metrics:
        yield 'With metrics = ["signal_l1"] under [verdicts], the noise is left out of the error.'


def _open_cases(rows: pd.DataFrame) -> Iterator[str]:
    noisy = rows[rows["verdict"] == Verdict.INCONCLUSIVE].dropna(subset="effect_low")
    noisy = noisy[noisy["reason"].isna()]
    if (needed := _replicates_to_settle(noisy)) is not None:
        which = "the inconclusive case" if len(noisy) == 1 else "half of the inconclusive cases"
        if math.isinf(needed):
            yield f"No practical number of replicates would settle {which}."
        else:
            yield f"About {needed:,.0f} replicates would settle {which}."
    for reason, cases in rows["reason"].value_counts().items():
        yield f"Nothing can be concluded in {count(cases, 'case')}: {reason}."


def _replicates_to_settle(rows: pd.DataFrame) -> float | None:
    """The count that would settle half of the cases that noise leaves open. It may be infinite."""
    is_open = (rows["verdict"] == Verdict.INCONCLUSIVE) & rows["reason"].isna()
    is_open |= rows["verdict"] == Verdict.EXPLORATORY
    noisy = rows[is_open & rows["effect_low"].notna()]
    needed = noisy["replicates_needed"].astype(float).fillna(math.inf).sort_values()
    return float(needed.iloc[(len(needed) - 1) // 2]) if len(needed) else None


def _other_measures(
    verdicts: pd.DataFrame, criteria: Criteria, subject: str = "Out"
) -> Iterator[str]:
    clauses = [
        f"{measure_in_words(*measure)} in {(rows['verdict'] == Verdict.SUPPORTED).sum():,}"
        for measure in criteria.measures()[1:]
        if len(rows := _judged_by(verdicts, *measure))
    ]
    if clauses:
        cases = count(len(_judged_by(verdicts, *criteria.leading)), "case")
        yield f"{subject} of {cases}, it is supported by {listed(clauses)}."


def method_sentences(reader: Reader) -> Iterator[str]:
    criteria, of_table = Criteria.read(reader), reader.definition["kind"] == "table"
    measures = listed(measure_in_words(*each) for each in criteria.measures(synthetic=not of_table))
    yield "Architectures were chosen and intervals were scaled on validation rows."
    if reader.definition.get("raced"):
        yield (
            "Architectures were raced (Maron and Moore 1994): one got no more replicates once it"
            f" was out of contention, with a margin of {criteria.margin_in_words}."
        )
        return
    yield (
        f"The claims of Harilal et al. (2021) were judged by {measures}, with one-sided t tests of"
        f" log errors, paired by replicate, at α = {reader.definition['alpha']:.3g} and with a"
        f" margin of {criteria.margin_in_words}."
    )
    if of_table:
        yield "Variances were corrected for the overlap of the folds (Nadeau and Bengio 2003)."


def _read_section(report: Report) -> Values:
    verdicts = report.frame(VERDICT_ROWS)
    if verdicts.empty:
        return None
    criteria = Criteria.read(report)
    outcomes = set(_outcomes(verdicts))
    settled = outcomes - {Verdict.EXPLORATORY, UNTESTED}
    columns: list[str] = [v for v in Verdict if v != Verdict.EXPLORATORY] if settled else []
    columns += [outcome for outcome in (Verdict.EXPLORATORY, UNTESTED) if outcome in outcomes]
    groups = [
        {
            "claim": claim,
            "method": method if verdicts["method"].nunique() > 1 else None,
            "reasons": list(_reasons_by_measure(rows, criteria)),
            "lines": {
                measure_in_words(*measure): _table_line(judged)
                for measure in criteria.measures()
                if len(judged := _judged_by(rows, *measure))
            },
        }
        for claim in CLAIMS
        for method, rows in verdicts[verdicts["claim"] == claim.name].groupby("method")
    ]
    cases = _judged_by(verdicts, *criteria.leading).groupby(
        ["dataset", "method", "variant", "claim"]
    )
    return {
        "claims": CLAIMS,
        "leading": measure_in_words(*criteria.leading),
        "margin": criteria.margin_in_words,
        "verdicts": columns,
        "groups": groups,
        "by_dataset": cases.apply(_tally).unstack().to_dict("index"),
        "csv": csv_files({"verdicts": verdicts})["verdicts"],
    }


def _reasons_by_measure(rows: pd.DataFrame, criteria: Criteria) -> Iterator[str]:
    """A reason may hold for only some of the open cases, so it says for which."""
    for reason, cases in rows.groupby("reason"):
        counts = [
            f"{count(len(judged), 'case')} by {measure_in_words(*measure)}"
            for measure in criteria.measures()
            if len(judged := _judged_by(cases, *measure))
        ]
        where = "every case" if len(cases) == len(rows) else listed(counts)
        yield f"In {where}, {reason}."


def _outcomes(rows: pd.DataFrame) -> pd.Series:
    return rows["verdict"].where(rows["effect"].notna(), UNTESTED)


def _table_line(rows: pd.DataFrame) -> dict[str, Any]:
    typical, needed = _typical(_tested(rows)), _replicates_to_settle(rows)
    to_settle = "–"
    if needed is not None:
        to_settle = "too many" if math.isinf(needed) else f"{needed:,.0f}"
    return {
        "counts": _outcomes(rows).value_counts().to_dict(),
        "gain": "–" if typical is None else gain_with_bounds(typical),
        "needed": to_settle,
    }


SECTION = Section("claims", "The three claims", "sweeps/templates/claims.html", _read_section)
