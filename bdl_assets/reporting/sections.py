"""One module per section of the page. Its `read` gives the values for the template of its name.

A section whose `read` gives nothing is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bdl_assets.reporting.reader import Reader

Values = dict[str, Any] | None

SECTIONS = {
    "findings": "Findings",
    "claims": "The three claims",
    "missing": "What is missing",
    "recommendations": "What to build",
    "trust": "Can the uncertainty be trusted?",
    "explorer": "Explore the landscape",
    "figures": "Figures",
    "failures": "Failed fits",
    "design": "The study",
}


@dataclass(frozen=True)
class Report(Reader):
    definition: dict[str, Any]  # the row of `studies`, with counts of datasets and models
    folder: Path  # holds <figure>.png, <figure>.pdf and <figure>.<query>.csv
    expected: Sequence[str]  # the figures that apply to the study

    def drawn(self) -> dict[str, str]:
        """The SQL of each figure that is up to date and still has its files."""
        return {
            row["figure"]: row["queries"]
            for row in self.rows("FROM figures WHERE study = $study")
            if all((self.folder / f"{row['figure']}.{kind}").exists() for kind in ("png", "pdf"))
        }
