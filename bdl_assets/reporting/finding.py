"""A finding as the warehouse stores it, and a paragraph as a report shows it."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import pandas as pd

from bdl_assets.core.formatting import in_words, percent
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import model_name, number, sentences_of, tally, typical_position
from bdl_assets.stats.bounds import Estimate, Verdict

_ACRONYMS = ("SNR", "HMC")
_ANSWERS: dict[str, str] = {
    Verdict.SUPPORTED: "yes",
    Verdict.NOT_SUPPORTED: "no",
    Verdict.INCONCLUSIVE: "unsettled",
    Verdict.EXPLORATORY: "too early to say",
}
UNDER_THE_MARGIN = "real, but under the margin"


class Unit(StrEnum):
    """What a finding's effect measures."""

    SHARE = "share"  # of replicates or of rows
    CHANGE = "change"  # a ratio less 1
    GAIN = "gain"  # the share of an error that is saved
    EXCESS = "excess"  # the share by which a value lies above its reference
    RATIO = "ratio"
    DIFFERENCE = "difference"

    def show(self, value: float) -> str:
        return number(value, ".3g") if self in (Unit.RATIO, Unit.DIFFERENCE) else percent(value)


@dataclass(frozen=True)
class Finding:
    """A row of `findings`. A field of its scope is None if the finding spans several values."""

    name: str
    statement: str
    estimate: Estimate = field(default_factory=Estimate)
    unit: Unit | None = None
    dataset: str | None = None
    method: str | None = None
    variant: str | None = None
    width: int | None = None
    reason: str | None = None  # why it has no verdict, where more replicates would give none

    def left_open(self, reason: str, verdict: Verdict = Verdict.INCONCLUSIVE) -> Self:
        """`reason` is a sentence, which the statement gains too."""
        estimate, statement = replace(self.estimate, verdict=verdict), f"{self.statement} {reason}"
        return replace(self, estimate=estimate, statement=statement, reason=self.reason or reason)

    def unless_unconverged(self, unconverged: bool, *, ood: bool = False) -> Self:
        reason = f"It is inconclusive, as {unconverged_reason(ood=ood)}."
        return self.left_open(reason) if unconverged else self

    @property
    def effect_in_words(self) -> str:
        """Such as `change 31% (12.0% to 53%)`; empty if there is no effect."""
        estimate, show = self.estimate, (self.unit or Unit.DIFFERENCE).show
        if math.isnan(estimate.effect):
            return ""
        text = f"{self.unit or 'effect'} {show(estimate.effect)}"
        if math.isnan(estimate.low) or math.isnan(estimate.high):
            return text
        return f"{text} ({show(estimate.low)} to {show(estimate.high)})"

    @property
    def outcome(self) -> str:
        """Such as `supported; change 31% (12.0% to 53%)`."""
        return "; ".join(
            filter(None, [in_words(self.estimate.verdict or ""), self.effect_in_words])
        )

    @property
    def row(self) -> dict[str, Any]:
        estimate, statement = self.estimate, self.statement
        if estimate.is_real and estimate.verdict is Verdict.NOT_SUPPORTED:
            statement += f" The effect is {UNDER_THE_MARGIN}."
        return {
            "finding": self.name,
            "verdict": estimate.verdict and estimate.verdict.value,
            "effect": estimate.effect,
            "effect_low": estimate.low,
            "effect_high": estimate.high,
            "replicates": estimate.replicates,
            "dataset": self.dataset,
            "method": self.method,
            "variant": self.variant,
            "width": self.width,
            "statement": statement,
            "unit": self.unit and self.unit.value,
            "reason": self.reason,
        }

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> Self:
        def value(column: str) -> float:
            return math.nan if row[column] is None else row[column]

        estimate = Estimate(
            effect=value("effect"),
            low=value("effect_low"),
            high=value("effect_high"),
            replicates=row["replicates"],
            verdict=row["verdict"] and Verdict(row["verdict"]),
        )
        scope = {key: row[key] for key in ("dataset", "method", "variant", "width")}
        unit = Unit(row["unit"]) if row["unit"] else None
        statement = row["statement"] or ""
        return cls(row["finding"], statement, estimate, unit, **scope, reason=row["reason"])


@dataclass(frozen=True)
class Paragraph:
    topic: str
    text: str  # the finding, in a plain sentence with its number
    evidence: str = ""  # the test behind it, which a report folds away

    @property
    def heading(self) -> str:
        return self.topic if self.topic.endswith("?") else f"{self.topic}."

    def __str__(self) -> str:
        return f"{self.heading} {self.text} {self.evidence}".rstrip()


def typical_case(cases: Sequence[Finding]) -> Finding:
    estimates = [case.estimate for case in cases]
    return cases[typical_position([e.verdict for e in estimates], [e.effect for e in estimates])]


def in_a_sentence(cases: Sequence[Finding]) -> str:
    """Answers a hypothesis's question, with the first sentence of its typical case."""
    case = typical_case(cases)
    sentence = sentences_of(case.statement)[0]
    verdicts = [each.estimate.verdict for each in cases if each.estimate.verdict]
    if not verdicts:
        return sentence
    answer = tally(verdicts, _ANSWERS.__getitem__).capitalize()
    sentence = re.sub(r"^(A|[A-Z][a-z]+)\b", lambda word: word[0].lower(), sentence)
    if len(cases) == 1:
        return f"{answer}: {sentence}"
    if case.method and len({(each.method, each.variant) for each in cases}) > 1:
        model = model_name(case.method, case.variant or "default")
        return f"{answer}; in a typical one ({model}), {sentence}"
    return f"{answer}; in a typical one, {sentence}"


def unconverged_reason(*, ood: bool = False) -> str:
    fault = "are not shown to converge out of distribution" if ood else "did not converge"
    return f"the chains of some of its fits {fault}"


def findings_frame(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame([finding.row for finding in findings])


def read_findings(reader: Reader) -> list[Finding]:
    """In the order in which they were stored."""
    rows = reader.rows("FROM findings WHERE study = $study ORDER BY rowid")
    return [Finding.of_row(row) for row in rows]


def topic_of(name: str) -> str:
    """A finding's name as a heading."""
    words = [word.upper() if word.upper() in _ACRONYMS else word for word in name.split("_")]
    heading = " ".join(words)
    return heading[:1].upper() + heading[1:]
