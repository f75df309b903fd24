"""The next batch in words and as a table, and the parts of its report."""

from pathlib import Path
from typing import Any

from bdl_assets.core.formatting import chance, count, printable
from bdl_assets.core.typesetting import rounded
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import FIGURES, MISSING, Overview, Report, Section, Values

Row = dict[str, Any]

_CAMPAIGN = """
SELECT * EXCLUDE (study),
    (SELECT count(*) FROM campaign_results WHERE study = $study) AS results,
    (SELECT count(*) FROM campaign_candidates WHERE study = $study) AS candidates
FROM campaigns WHERE study = $study
"""
_BATCH = "SELECT * EXCLUDE (study, choice) FROM suggestions WHERE study = $study ORDER BY choice"
_NO_BATCH = "There are no suggestions for the sheet as it is now."

PROGRESS = FigureSpec(
    name="progress",
    title="The results so far",
    description="Each result, in the order of the sheet's rows. Unless the goal is to explore, a"
    " line follows the best so far.",
    module="bdl_assets.campaigns.figures.progress",
)
CANDIDATES = FigureSpec(
    name="candidates",
    title="The candidates' predictions",
    description="All candidates in the order of their predictions, and the batch in the order of"
    " choice. A batch is chosen as a whole, so it may pass over a good prediction for a row that is"
    " less certain, or less like the others. Where candidates are many, neighbours are averaged.",
    module="bdl_assets.campaigns.figures.candidates",
)


def campaign_of(reader: Reader) -> Row | None:
    """Its row of `campaigns`, with `results` and `candidates` counted."""
    return next(iter(reader.rows(_CAMPAIGN)), None)


def batch_of(reader: Reader) -> list[Row]:
    return [row | {"cells": dict(row["cells"])} for row in reader.rows(_BATCH)]


def answer(reader: Reader) -> Answer:
    if not (campaign := campaign_of(reader)):
        return Answer(_NO_BATCH)
    batch = batch_of(reader)
    these = "this experiment" if len(batch) == 1 else f"these {len(batch)} experiments"
    file = Path(campaign["candidates_file"]).name
    notes = [
        campaign["outlook"],
        f"Row 1 is the first row of values in {file}, and empty rows are not counted. In a"
        " spreadsheet, add the rows above it: 1 for a header.",
        *campaign["cautions"],
    ]
    return Answer(
        headline=printable(f"Run {these} next, to {campaign['goal']} {campaign['target']}."),
        reason=f"The sheet has {count(campaign['results'], 'result')}, and the choice was among"
        f" {count(campaign['candidates'], 'candidate')}.",
        table=[[printable(cell) for cell in row] for row in _table(batch)],
        notes=list(map(printable, notes)),
        figure=None if batch[0]["mean"] is None else CANDIDATES.name,
        wide=True,
    )


def _table(batch: list[Row]) -> list[tuple[str, ...]]:
    """A column that is empty throughout, as the target's is, is left out."""
    columns = [["row", *(str(row["row"]) for row in batch)]]
    for name in batch[0]["cells"]:
        if any(cells := [row["cells"][name] for row in batch]):
            columns.append([name, *cells])
    if batch[0]["mean"] is not None:
        # Digits far finer than the narrowest interval would say nothing.
        widths = [row["upper"] - row["lower"] for row in batch]
        precision = min(filter(None, widths), default=0) / 10
        means, lowers, uppers = (
            [rounded(row[name], precision)[0] for row in batch]
            for name in ("mean", "lower", "upper")
        )
        columns.append(["prediction", *means])
        columns.append(["90% interval", *map("{} to {}".format, lowers, uppers)])
    if batch[0]["chance"] is not None:
        columns.append(["chance to beat the best", *(chance(row["chance"]) for row in batch)])
    return list(zip(*columns, strict=True))


def paragraphs(reader: Reader) -> list[Paragraph]:
    if not (campaign := campaign_of(reader)) or not campaign["notes"]:
        return []
    return [Paragraph("How the table was read", printable(" ".join(campaign["notes"])))]


def overview(reader: Reader) -> Overview:
    if not (campaign := campaign_of(reader)):
        return Overview("no suggestions")
    sizes = count(campaign["results"], "result"), count(campaign["candidates"], "candidate")
    return Overview(" and ".join(sizes))


def _reading(report: Report) -> Values:
    return campaign_of(report)


SECTIONS = (
    MISSING,
    FIGURES,
    Section("reading", "How the table was read", "campaigns/templates/reading.html", _reading),
)
