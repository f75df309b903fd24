"""What a race left out, in a paragraph and as a table for each dataset and model."""

from collections.abc import Iterator

from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values

_CASES = """
SELECT dataset, method, variant, count(*) AS architectures,
    sum(replicates)::BIGINT AS fits, sum(planned)::BIGINT AS planned,
    list([width, depth] ORDER BY width, depth) FILTER (replicates = planned) AS finalists
FROM race WHERE study = $study GROUP BY ALL ORDER BY ALL
"""


def was_raced(reader: Reader) -> bool:
    return bool(reader.definition.get("raced"))


def extent(reader: Reader) -> str:
    cases = reader.rows(_CASES)
    fits, planned = (sum(case[name] for case in cases) for name in ("fits", "planned"))
    return f"{fits:,} of {planned:,} fits"


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    yield Paragraph(
        "No verdicts",
        f"The race stopped at {extent(reader)}.",
        "The claims and the other hypotheses need the cells that it left out, and so does the best"
        " network of all. Run the study without --race to add them.",
    )


def _read_section(report: Report) -> Values:
    cases = report.rows(_CASES)
    return {"cases": cases} if cases else None


SECTION = Section("race", "Where the race stopped", "sweeps/templates/race.html", _read_section)
