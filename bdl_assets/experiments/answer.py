"""The answer of a study of experiments, or of an attack on a photograph."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from bdl_assets.core.formatting import count, in_words, listed
from bdl_assets.experiments.claims import MIXED, JudgedClaim, claims_of
from bdl_assets.reporting.answer import Answer, ClaimVerdict
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO, Verdict

MAX_CLAIMS = 9  # more would not fit on a phone's first screen

_FINDINGS = """
SELECT finding, verdict, effect, replicates FROM findings WHERE study = $study ORDER BY rowid
"""
_IMAGE_ATTACKS = """
SELECT count(*) AS attacks, max(largest_change) AS largest_change
FROM image_attacks WHERE study = $study
"""


def experiments_answer(reader: Reader) -> Answer:
    findings = reader.frame(_FINDINGS)
    if findings.empty:
        return Answer("No claim has a verdict yet.")
    claims = _claims(findings)
    return Answer(
        headline=_tally(claims),
        claims=[ClaimVerdict(claim.text, claim.verdict) for claim in claims[:MAX_CLAIMS]],
        notes=[*_selection(claims), *_few_replicates(findings), *_doubtful_fits(reader)],
        figure="verdicts",
    )


def image_answer(reader: Reader) -> Answer:
    findings = reader.frame(_FINDINGS)
    if findings.empty:
        return Answer("No attack has been judged yet.")
    [row], [share] = reader.rows(_IMAGE_ATTACKS), findings["effect"]
    successes = round(share * row["attacks"])
    return Answer(
        headline=f"{successes} of {count(row['attacks'], 'attack')} made the classifier sure of a"
        f" chosen class, changing no pixel by more than {row['largest_change']}/255.",
        claims=[ClaimVerdict(claim.text, claim.verdict) for claim in _claims(findings)],
        notes=list(_few_replicates(findings)),
        figure="image_attack",
    )


def _claims(findings: pd.DataFrame) -> list[JudgedClaim]:
    return claims_of(zip(findings["finding"], findings["verdict"], strict=True))


def _tally(claims: Sequence[JudgedClaim]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    parts = [f"{counts[word]} {in_words(word)}" for word in (*Verdict, MIXED) if counts[word]]
    return f"{count(len(claims), 'claim')} of the paper tested: {listed(parts)}."


def _selection(claims: Sequence[JudgedClaim]) -> Iterator[str]:
    if len(claims) > MAX_CLAIMS:
        yield f"Listed are {MAX_CLAIMS}, the most refuted first."


def _few_replicates(findings: pd.DataFrame) -> Iterator[str]:
    fewest = findings["replicates"].min()
    if fewest <= EXPLORATORY_UP_TO:
        yield f"Too few replicates: {fewest}, where a verdict needs {EXPLORATORY_UP_TO + 1}."


def _doubtful_fits(reader: Reader) -> Iterator[str]:
    if unconverged := [row for row in reader.rows(FIT_COUNTS) if row["unconverged"]]:
        fits = count(sum(row["unconverged"] for row in unconverged), "fit")
        methods = listed(row["method"] for row in unconverged)
        yield f"Chains did not converge in {fits} of {methods}, whose verdicts stay inconclusive."
    if reader.rows(GAPS):
        yield "The study is incomplete."
