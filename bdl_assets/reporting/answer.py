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


@dataclass(frozen=True)
class Answer:
    """With the report's heading, it has at most 150 words, whatever the size of the study."""

    headline: str
    table: Sequence[Sequence[str]] = ()  # a header and then rows, such as one for each dataset
    claims: Sequence[ClaimVerdict] = ()
    notes: Sequence[str] = ()  # what limits the answer, such as too few replicates
    figure: str | None = None  # the name of the one figure that is shown with it

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]
        claims = [f"{claim.text}: {in_words(claim.verdict)}." for claim in self.claims]
        table = textwrap.indent("\n".join(rows), "  ")
        return _joined(self.headline, table, "\n".join(claims), "\n".join(self.notes))

    def as_markdown(self, findings: Sequence[Paragraph] = ()) -> str:
        """The answer, and then the findings. Users' text stays text."""
        rows = [f"| {' | '.join(map(escape_markdown, row))} |" for row in self.table]
        if rows:
            rows.insert(1, "|" + "---|" * len(self.table[0]))
        claims = [f"- {escape_markdown(c.text)}: **{in_words(c.verdict)}**" for c in self.claims]
        evidence = [f"**{escape_markdown(p.topic)}.** {escape_markdown(p.text)}" for p in findings]
        return _joined(
            f"**{escape_markdown(self.headline)}**",
            "\n".join(rows),
            "\n".join(claims),
            *map(escape_markdown, self.notes),
            *evidence,
        )


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def _joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
