"""A study's report, which is one HTML file that needs nothing else, and the index of reports.

Only the page's own style and script may run, and nothing may be fetched.
"""

from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import duckdb
import jinja2

from bdl_assets.core.formatting import count, in_words
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.kind import ReportKind, kind_named
from bdl_assets.reporting.reader import GAPS, Reader
from bdl_assets.reporting.sections import Report
from bdl_assets.reporting.wording import model_name, number, shortened

_MEDIA_TYPES = {".png": "image/png", ".pdf": "application/pdf", ".csv": "text/csv"}


def study_page(
    reader: Reader,
    kind: ReportKind,
    figures: Sequence[FigureSpec],
    folder: Path,
    summary: tuple[Answer, list[Paragraph]] | None = None,
    foreign: Collection[Path] = (),
) -> str:
    """`figures` are those that the study should have, and `folder` holds their files."""
    study = reader.definition
    answer, findings = summary or (kind.answer(reader), kind.findings(reader))
    report = Report(reader.connection, reader.study, findings, figures, folder, foreign)
    sections = [
        (section, _fill(section.template, study=study, **values))
        for section in kind.sections
        if (values := section.read(report))
    ]
    drawn = {spec.name: spec for spec in figures if spec.name in report.drawn}
    return _fill(
        "reporting/templates/study.html",
        study=study,
        answer=answer,
        picture=drawn.get(answer.figure or ""),
        png=folder / f"{answer.figure}.png",
        overview=kind.overview(reader),
        sections=sections,
    )


def index_page(
    connection: duckdb.DuckDBPyConnection,
    kinds: Sequence[ReportKind],
    folder: Path,
    headlines: Mapping[str, str] | None = None,
) -> str:
    """`folder` holds `<study>/index.html` for each study that has a report."""
    studies = []
    for name, stored in connection.sql("SELECT study, kind FROM studies ORDER BY study").fetchall():
        reader, kind = Reader(connection, name), kind_named(stored, kinds)
        state = {
            "written": (folder / name / "index.html").exists(),
            "incomplete": bool(reader.rows(GAPS)),
            "headline": (headlines or {}).get(name) or kind.answer(reader).headline,
            "overview": kind.overview(reader),
        }
        studies.append(reader.definition | state)
    return _fill("reporting/templates/index.html", studies=studies)


def _fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def _asset(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text(encoding="utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _embedded(content: bytes, name: str) -> str:
    return f"data:{_MEDIA_TYPES[Path(name).suffix]};base64,{b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "embedded": _embedded,
        "number": number,
        "shortened": shortened,
        "counted": count,
        "in_words": in_words,
        "hashed": _hashed,
    }
    environment.globals |= {"asset": _asset, "model_name": model_name}
    return environment
