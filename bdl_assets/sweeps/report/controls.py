"""Other explanations of an optimum: the training settings, and the luck of a single run."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.core.formatting import count, listed, percent
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import Verdict
from bdl_assets.sweeps.criteria import LEADING_VERDICTS

# A depth verdict appears once for each swept setting that it was judged under.
_DEPTH_BY_SETTING = f"""
SELECT method, dataset, variant, width, key, key || ' = ' || value AS setting, verdict
FROM {LEADING_VERDICTS} JOIN settings USING (study, method, variant)
WHERE study = $study AND claim = 'optimal_depth' AND reason IS NULL
QUALIFY count(DISTINCT value) OVER (PARTITION BY method, key) > 1
ORDER BY method, key, try_cast(value AS DOUBLE), value
"""
_ENSEMBLE_LAWS = "FROM ensemble_laws WHERE study = $study ORDER BY ALL"


def swept_settings(reader: Reader, *, name_methods: bool) -> Iterator[Paragraph]:
    """Says under which swept settings there is a valley in depth, for each method."""
    topic = "Other ways of training"
    for method, rows in reader.frame(_DEPTH_BY_SETTING).groupby("method"):
        supported = (rows["verdict"] == Verdict.SUPPORTED).groupby(rows["setting"]).mean() > 0.5
        yield Paragraph(
            f"{topic} ({method})" if name_methods else topic,
            f"A middle depth is shown to be best under {supported.sum():,} of"
            f" {count(len(supported), 'swept setting')}.",
            " ".join([_by_setting(rows), *_weakest_pair(rows)]),
        )


def single_runs(reader: Reader) -> Iterator[Paragraph]:
    """Says how often one run shows an optimal ensemble size that the mean of the runs lacks."""
    laws = reader.frame(_ENSEMBLE_LAWS)
    if laws["r_squared"].isna().all():
        return
    runs = laws["replicates"].sum()
    falling = (laws["v"] > 0).sum()
    where = "" if falling == len(laws) else f" in {falling:,} of {count(len(laws), 'case')}"
    evidence = (
        "Mean squared error was fitted as A + V/m, for m members, which falls if V is positive."
        f" The median R² is {laws['r_squared'].median():.3f}. This counts {count(runs, 'run')} at"
        " every width, and the figure draws only the best architectures."
    )
    if laws["inner_minima_bd"].notna().any():
        share = percent(laws["inner_minima_bd"].sum() / runs)
        evidence += f" By Bhattacharyya distance, a middle size wins {share} of the runs."
    yield Paragraph(
        "One run against many",
        f"On average, added members lower the error{where}; a middle ensemble size looks best in"
        f" {percent(laws['inner_minima_l2'].sum() / runs)} of single runs.",
        evidence,
    )


def _by_setting(rows: pd.DataFrame) -> str:
    """Each setting gets the verdict of most of its cases. The exceptions come first."""
    outcomes: dict[str, list[str]] = {"is ruled out": [], "is unsettled": [], "is found": []}
    for setting, verdicts in rows.groupby("setting", sort=False)["verdict"]:
        if (verdicts == Verdict.SUPPORTED).mean() > 0.5:
            outcome = "is found"
        elif (verdicts == Verdict.NOT_SUPPORTED).mean() > 0.5:
            outcome = "is ruled out"
        else:
            outcome = "is unsettled"
        outcomes[outcome].append(f"{setting} {_votes(verdicts)}")
    clauses = [
        f"{name} with {listed(settings)}." for name, settings in outcomes.items() if settings
    ]
    return f"A valley in depth {' It '.join(clauses)}"


def _weakest_pair(rows: pd.DataFrame) -> Iterator[str]:
    """Settings interact: each may leave the valley in place, and two together remove it."""
    pairs = rows.merge(rows, on=["dataset", "variant", "width", "verdict"]).query("key_x < key_y")
    groups = pairs.groupby(["setting_x", "setting_y"])["verdict"]
    shares = groups.agg(lambda verdicts: (verdicts == Verdict.SUPPORTED).mean())
    if len(shares) and shares.min() <= 0.5 and shares.min() < shares.max():
        pair = shares.idxmin()
        yield f"It has least support where {listed(pair)} {_votes(groups.get_group(pair))}."


def _votes(verdicts: pd.Series) -> str:
    supported, refuted = (verdicts == Verdict.SUPPORTED), (verdicts == Verdict.NOT_SUPPORTED)
    return f"({supported.sum()} for, {refuted.sum()} against, of {len(verdicts)})"
