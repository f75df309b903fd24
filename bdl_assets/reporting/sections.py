"""What a report is made of, and the sections that every kind of study can use."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bdl_assets.core.formatting import count
from bdl_assets.reporting.embedding import embedded_files
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader

Values = dict[str, Any] | None

_WORST_FAILURES = """
SELECT method, variant, width, depth, count(*) AS fits,
    count(*) FILTER (status = 'collapsed') AS collapsed,
    count(*) FILTER (status = 'diverged') AS diverged,
    count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged,
    count(*) OVER () AS places
FROM fits WHERE study = $study
GROUP BY method, variant, width, depth HAVING collapsed + diverged + unconverged > 0
ORDER BY collapsed + diverged DESC, unconverged DESC, method, variant, width, depth LIMIT 15
"""
_DATASETS = "SELECT DISTINCT dataset, signal FROM datasets WHERE study = $study ORDER BY ALL"
SETTINGS = """
SELECT method, key, list(value ORDER BY try_cast(value AS DOUBLE), value) AS values
FROM (SELECT DISTINCT method, key, value FROM settings WHERE study = $study)
GROUP BY ALL ORDER BY ALL
"""


@dataclass(frozen=True)
class Overview:
    """A study in a few words."""

    size: str  # such as "6 datasets × 5 widths × 10 replicates"
    results: Mapping[str, str] = field(default_factory=dict)  # for the index, by their headings


@dataclass(frozen=True)
class Report(Reader):
    """What a section may draw on."""

    findings: Sequence[Paragraph]
    figures: Sequence[FigureSpec]  # those that apply to the study
    folder: Path  # holds <figure>.png, <figure>.pdf and <figure>.<query>.csv
    foreign: Collection[Path] = ()  # other people's files there, which stay out of the page

    @cached_property
    def drawn(self) -> dict[str, str]:
        """The SQL of each figure that is up to date and still has its files."""
        return {
            row["figure"]: row["queries"]
            for row in self.rows("FROM figures WHERE study = $study")
            if all((self.folder / f"{row['figure']}.{end}").exists() for end in ("png", "pdf"))
        }


@dataclass(frozen=True)
class Section:
    name: str  # its anchor on the page
    title: str
    template: str  # relative to the package, such as "sweeps/templates/claims.html"
    read: Callable[[Report], Values]  # the template's values; None leaves the section out


def replicates_in_words(reader: Reader) -> str:
    study = reader.definition
    more = " or more" if len(study["looks"]) > 1 else ""
    return count(study["replicates"], "replicate") + more


def grid_size(reader: Reader) -> str:
    """The size of a study that is one design."""
    study = reader.definition
    factors = [
        count(study["datasets"], "dataset"),
        count(study["all_models"], "model"),
        count(len(study["widths"]), "width"),
        count(len(study["depths"]), "depth"),
        count(len(study["ensemble_sizes"]), "ensemble size"),
        replicates_in_words(reader),
    ]
    return " × ".join(factors)


def _missing(report: Report) -> Values:
    gaps = report.rows(GAPS)
    undrawn = [spec.name for spec in report.figures if spec.name not in report.drawn]
    return {"gaps": gaps, "undrawn": undrawn} if gaps or undrawn else None


def _figures(report: Report) -> Values:
    folder = report.folder
    figures: list[dict[str, Any]] = [
        {
            "spec": spec,
            "queries": report.drawn[spec.name],
            "png": folder / f"{spec.name}.png",
            "files": [
                folder / f"{spec.name}.pdf",
                *sorted(set(folder.glob(f"{spec.name}.*.csv")).difference(report.foreign)),
            ],
        }
        for spec in report.figures
        if spec.name in report.drawn
    ]
    if not figures:
        return None
    downloads = [file for figure in figures for file in figure["files"]]
    held = embedded_files([figure["png"] for figure in figures], downloads)
    return {"figures": figures, "held": held, "links": not held.keys() >= set(downloads)}


def _failures(report: Report) -> Values:
    totals = report.rows(FIT_COUNTS)
    return {"totals": totals, "worst": report.rows(_WORST_FAILURES)} if totals else None


def _grid_design(report: Report) -> Values:
    return {"datasets": report.rows(_DATASETS), "settings": report.rows(SETTINGS)}


MISSING = Section("missing", "What is missing", "reporting/templates/missing.html", _missing)
FIGURES = Section("figures", "Figures", "reporting/templates/figures.html", _figures)
FAILURES = Section("failures", "Failed fits", "reporting/templates/failures.html", _failures)
GRID_DESIGN = Section("design", "The study", "reporting/templates/design.html", _grid_design)
