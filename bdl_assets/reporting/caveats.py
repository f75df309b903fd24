"""What a reader must know beside any study's findings: failed fits, gaps and repeated looks."""

from collections.abc import Iterator

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import FIT_COUNTS, GAPS, Reader
from bdl_assets.reporting.wording import span

_REPLICATES = "SELECT count(*) AS n FROM datasets WHERE study = $study GROUP BY dataset"
_ERRORS = """
SELECT message, count(*) AS fits FROM errors WHERE study = $study
GROUP BY ALL ORDER BY fits DESC, message
"""
_MOST_ERRORS = 3
_FIXED_FUNCTIONS = """
SELECT dataset, any_value(signal) IN ('polynomial', 'waves', 'ridge') AS could_vary FROM datasets
WHERE study = $study AND signal NOT IN ('table', 'digits') AND NOT coalesce(fresh_signal, false)
GROUP BY dataset
"""


def unconverged_chains(reader: Reader) -> Iterator[Paragraph]:
    by_method = reader.rows(FIT_COUNTS)

    def counted(key: str) -> list[str]:
        rows = [row for row in by_method if row[key]]
        return [f"{row[key]:,} of {count(row['fits'], 'fit')} of {row['method']}" for row in rows]

    sentences = []
    if inside := counted("unconverged"):
        sentences.append(f"The chains did not converge in {listed(inside)}.")
    if outside := counted("unconverged_ood_only"):
        sentences.append(
            f"In {listed(outside)}, they converged in the training range but not out of it."
        )
    if sentences:
        advice = (
            "Their draws are not shown to come from the posterior, so whatever rests on them is"
            " inconclusive. The table diagnostics says how far each is off. For hmc and mclmc,"
            " max_samples lets chains run longer, and converge_ood waits for both ranges."
        )
        yield Paragraph("Unconverged chains", " ".join(sentences), advice)


def own_code_errors(reader: Reader) -> list[str]:
    """The commonest messages of a user's code that failed, each with the cells that it left out."""
    rows = reader.rows(_ERRORS)
    sentences = [f"In {count(row['fits'], 'fit')}, {row['message']}" for row in rows[:_MOST_ERRORS]]
    if others := sum(row["fits"] for row in rows[_MOST_ERRORS:]):
        sentences.append(f"The table errors has {others:,} more")
    return sentences


def caveats(reader: Reader) -> Iterator[Paragraph]:
    for sentence in own_code_errors(reader):
        yield Paragraph("Your code failed", sentence)
    for study in reader.rows("FROM studies WHERE study = $study AND len(looks) > 1"):
        looks, replicates = study["looks"], reader.frame(_REPLICATES)["n"]
        yield Paragraph(
            "Repeated looks",
            f"Verdicts are read at {', '.join(map(str, looks))} replicates, and each of these"
            f" {len(looks)} looks has its share of the error rate.",
            f"The datasets now have {span(replicates)}. Raising max_replicates now would inflate"
            f" that rate. To settle a verdict that is still open at {looks[-1]}, run a new study"
            " with another seed.",
        )
    if fixed := reader.rows(_FIXED_FUNCTIONS):
        total = reader.definition["datasets"]
        which = "each dataset" if len(fixed) == total else f"{len(fixed):,} of {total:,} datasets"
        advice = "With fresh_signal = true, each replicate draws its own."
        yield Paragraph(
            "One fixed function",
            f"The replicates of {which} share one true signal, so a result is about that function"
            " and may not hold for others of its kind.",
            advice if any(row["could_vary"] for row in fixed) else "",
        )
    fits = reader.frame(FIT_COUNTS)
    total, collapsed, diverged = (fits[key].sum() for key in ("fits", "collapsed", "diverged"))
    if collapsed or diverged:
        yield Paragraph(
            "Failed fits",
            f"Of {count(total, 'fit')}, {collapsed:,} collapsed to a constant and {diverged:,}"
            " diverged. Both kinds count as constant predictions.",
        )
    if len(gaps := reader.frame(GAPS)):
        yield Paragraph(
            "Incomplete",
            f"The study has {count(gaps['cells'].sum(), 'cell')} of the grid still to score and"
            f" {count(gaps['untrained'].sum(), 'fit')} still to train.",
        )
