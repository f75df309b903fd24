"""The paper's three claims beside what `verdicts` says of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from bdl_assets.core.formatting import count, listed, percent
from bdl_assets.reporting.wording import median_row, span, tally


@dataclass(frozen=True)
class Claim:
    name: str
    axis: str
    paper: str
    gain: str  # what `effect` measures; {} is its value


CLAIMS = (
    Claim(
        "optimal_depth",
        "depth",
        "some depth is best, and deeper networks predict worse",
        "the best inner depth gains {} on the better of the shallowest and the deepest",
    ),
    Claim(
        "no_optimal_width",
        "width",
        "no width is best: wider networks keep gaining, though ever less",
        "the widest network gains {} on the best narrower one",
    ),
    Claim(
        "optimal_ensemble_size",
        "ensemble size",
        "some ensemble size is best at reproducing the noise, judged by Bhattacharyya distance",
        "the best inner size gains {} on the better of the smallest and the largest",
    ),
)
MEASURES = {
    ("l1", "test"): "test L1",
    ("bd", "test"): "test Bhattacharyya distance",
    ("l1", "ood"): "out-of-distribution L1",
    ("bd", "ood"): "out-of-distribution Bhattacharyya distance",
}
VERDICT_ROWS = "FROM verdicts WHERE study = $study ORDER BY ALL"


def measured(verdicts: pd.DataFrame, metric: str = "l1", split: str = "test") -> pd.DataFrame:
    return verdicts[(verdicts["metric"] == metric) & (verdicts["split"] == split)]


def our_answer(claim: Claim, verdicts: pd.DataFrame, axis: list[int]) -> str:
    """From one method's rows for the claim, and the grid's values on its axis."""
    rows = measured(verdicts)
    if rows["reason"].notna().all():
        reasons = "; ".join(rows["reason"].value_counts().index)
        return " ".join([f"Nothing can be concluded here: {reasons}.", *_face_value(claim, rows)])
    measure = f"Over {claim.axis}s {axis[0]} to {axis[-1]}, by test L1"
    opening = f"{measure}, that is {tally(rows['verdict'])}{_by_dataset(rows)}."
    return " ".join([opening, *_effect(claim, rows), *_unsettled(rows), *_beside(verdicts)])


def by_method(verdicts: pd.DataFrame) -> str:
    """The same in brief, from the rows of several methods."""
    answers: dict[str, list[str]] = {}
    for method, rows in measured(verdicts).groupby("method"):
        reasons = "; ".join(rows["reason"].value_counts().index)
        untested = f"nothing can be concluded: {reasons}"
        answer = untested if rows["reason"].notna().all() else f"that is {tally(rows['verdict'])}"
        answers.setdefault(answer, []).append(method)
    said = [f"For {listed(methods)}, {answer}." for answer, methods in answers.items()]
    return " ".join(["We judge by test L1.", *said])


def gain_of(row: pd.Series) -> str:
    known = pd.notna(row["effect_low"])
    interval = f" ({percent(row['effect_low'])} to {percent(row['effect_high'])})" if known else ""
    return percent(row["effect"]) + interval


def to_settle(rows: pd.DataFrame) -> float | None:
    """Replicates that would settle half of the cases that noise leaves open; inf if too many."""
    noisy = rows[rows["verdict"].isin(["inconclusive", "exploratory"]) & rows["effect_low"].notna()]
    needed = noisy["replicates_needed"].astype(float).fillna(float("inf")).sort_values()
    return float(needed.iloc[(len(needed) - 1) // 2]) if len(needed) else None


def _by_dataset(rows: pd.DataFrame) -> str:
    shares = (rows["verdict"] == "supported").groupby(rows["dataset"]).mean()
    if len(shares) in (1, len(rows)) or not (shares > 0.5).any():
        return ""
    most, every = (shares > 0.5).sum(), (shares == 1).sum()
    return f"; of {len(shares):,} datasets, {most:,} support it in most cases and {every:,} in all"


def _effect(claim: Claim, rows: pd.DataFrame) -> Iterator[str]:
    if (row := median_row(rows)) is not None:
        where = "In the median case, " if len(rows) > 1 else ""
        sentence = f"{where}{claim.gain.format(gain_of(row))}."
        yield sentence[0].upper() + sentence[1:]
    best = rows.loc[rows["verdict"] == "supported", "best"]
    if len(best) and claim.name != "no_optimal_width":
        yield f"Where it is supported, the best {claim.axis} is {span(best)}."


def _face_value(claim: Claim, rows: pd.DataFrame) -> Iterator[str]:
    for sentence in _effect(claim, rows):
        yield f"Untested, and so possibly noise: {sentence[0].lower()}{sentence[1:]}"


def _unsettled(rows: pd.DataFrame) -> Iterator[str]:
    noisy = rows[rows["verdict"] == "inconclusive"].dropna(subset="effect_low")
    if (needed := to_settle(noisy)) is not None:
        which = "the inconclusive case" if len(noisy) == 1 else "half of the inconclusive cases"
        if needed == float("inf"):
            yield f"No practical number of replicates would settle {which}."
        else:
            yield f"About {needed:,.0f} replicates would settle {which}."
    for reason, cases in rows["reason"].value_counts().items():
        yield f"Nothing can be concluded in {count(cases, 'case')}: {reason}."


def _beside(verdicts: pd.DataFrame) -> Iterator[str]:
    if measured(verdicts, "bd").empty:
        return
    l1, bd = ((measured(verdicts, m, "ood")["verdict"] == "supported").sum() for m in ("l1", "bd"))
    yield (
        f"By Bhattacharyya distance it is {tally(measured(verdicts, 'bd')['verdict'])}; out of"
        f" distribution it is supported in {count(l1, 'case')} by L1 and {bd:,} by that distance."
    )
