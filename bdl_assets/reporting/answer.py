"""A study's answer in a few words: the first screen of its report, and of what a run prints."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from bdl_assets.core.formatting import in_words
from bdl_assets.reporting.finding import Paragraph

_MARKDOWN = re.compile(r"([!-/:-@\[-`{-~])")  # every ASCII punctuation mark


@dataclass(frozen=True)
class ClaimVerdict:
    text: str  # such as "Some depth is best"
    verdict: str  # a `Verdict`, or one other word such as "mixed"
    detail: str = ""  # such as "gain 31%"

    def worded(self, verdict: str = "{}") -> str:
        """`verdict` is a template for that word."""
        detail = f" ({self.detail})" if self.detail else ""
        return verdict.format(in_words(self.verdict)) + detail


@dataclass(frozen=True)
class SectionLink:
    text: str  # such as "48 more datasets"
    section: str  # the name of a section of the report


@dataclass(frozen=True)
class Answer:
    """It fits a laptop's first screen, whatever the size of the study."""

    headline: str
    table: Sequence[Sequence[str]] = ()  # a header and then rows, such as one for each dataset
    claims: Sequence[ClaimVerdict] = ()
    notes: Sequence[str] = ()  # what limits the answer, such as too few replicates
    figure: str | None = None  # the name of the one figure that is shown with it
    reason: str = ""  # a sentence that follows the headline
    more: SectionLink | None = None  # the rows that the table has no room for
    claims_title: str = ""  # whose claims they are
    wide: bool = False  # the table needs the whole width of the page

    @property
    def words(self) -> int:
        """How many the page shows of it."""
        claims = [f"{claim.text} {claim.worded()}" for claim in self.claims]
        cells = [cell for row in self.table for cell in row]
        link = self.more.text if self.more else ""
        texts = [self.headline, self.reason, *cells, link, *self.notes, self.claims_title, *claims]
        return sum(len(text.split()) for text in texts)

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]
        claims = [f"{claim.text}: {claim.worded()}." for claim in self.claims]
        table = textwrap.indent("\n".join(rows), "  ")
        if claims and self.claims_title:
            claims = [f"{self.claims_title}:", *(f"  {claim}" for claim in claims)]
        return _joined(
            f"{self.headline} {self.reason}".strip(),
            table,
            "\n".join(self._remarks),
            "\n".join(claims),
        )

    def as_markdown(self, findings: Sequence[Paragraph] = ()) -> str:
        """The answer, and then the findings. Users' text stays text."""
        rows = [f"| {' | '.join(map(escape_markdown, row))} |" for row in self.table]
        if rows:
            rows.insert(1, "|" + "---|" * len(self.table[0]))
        claims = [f"- {escape_markdown(c.text)}: {c.worded('**{}**')}" for c in self.claims]
        evidence = [
            f"**{escape_markdown(p.heading)}** {escape_markdown(f'{p.text} {p.evidence}')}"
            for p in findings
        ]
        return _joined(
            f"**{escape_markdown(self.headline)}** {escape_markdown(self.reason)}".strip(),
            "\n".join(rows),
            *map(escape_markdown, self._remarks),
            escape_markdown(self.claims_title) if claims else "",
            "\n".join(claims),
            *evidence,
        )

    @property
    def _remarks(self) -> list[str]:
        more = [f"The report has {self.more.text}."] if self.more else []
        return [*more, *self.notes]


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def _joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
