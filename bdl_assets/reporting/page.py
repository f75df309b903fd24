"""A study's report, which is one HTML file that needs nothing else, and the index of reports."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import duckdb

from bdl_assets.core.errors import InputError
from bdl_assets.reporting.markup import fill
from bdl_assets.reporting.reader import GAPS, Reader
from bdl_assets.reporting.sections import SECTIONS, Report
from bdl_assets.reporting.wording import tally
from bdl_assets.stats.bounds import ALPHA
from bdl_assets.sweeps.report.claims import CLAIMS, VERDICT_ROWS, measured

_DEFINITION = """
SELECT *,
    (SELECT count(DISTINCT dataset) FROM datasets WHERE study = $study) AS datasets,
    (SELECT count(DISTINCT (method, variant)) FROM settings WHERE study = $study) AS models
FROM studies WHERE study = $study
"""


def study_page(
    connection: duckdb.DuckDBPyConnection, study: str, folder: Path, expected: Sequence[str] = ()
) -> str:
    """`folder` holds the figures' files, and `expected` names those that the study should have."""
    found = Reader(connection, study).rows(_DEFINITION)
    if not found:
        raise InputError(f"The warehouse has no study {study!r}. `bdl run {study}` makes it.")
    alpha = ALPHA / len(found[0]["looks"] or [1])
    report = Report(connection, study, found[0] | {"alpha": alpha}, folder, expected)
    sections = []
    for name, title in SECTIONS.items():
        if values := import_module(f"bdl_assets.reports.sections.{name}").read(report):
            body = fill(f"sections/{name}.html", study=report.definition, **values)
            sections.append({"name": name, "title": title, "body": body})
    return fill("study.html", study=report.definition, sections=sections)


def index_page(connection: duckdb.DuckDBPyConnection, folder: Path) -> str:
    """`folder` holds `<study>/index.html` for each study that has a report."""
    studies = []
    for (name,) in connection.execute("SELECT study FROM studies ORDER BY study").fetchall():
        reader = Reader(connection, name)
        verdicts = dict(iter(measured(reader.frame(VERDICT_ROWS)).groupby("claim")["verdict"]))
        studies.append(
            reader.rows(_DEFINITION)[0]
            | {
                "written": (folder / name / "index.html").exists(),
                "incomplete": bool(reader.rows(GAPS)),
                "claims": {c.name: tally(verdicts[c.name]) for c in CLAIMS if c.name in verdicts},
            }
        )
    return fill("index.html", studies=studies)
