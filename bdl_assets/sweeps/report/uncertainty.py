"""How well each model's intervals hold, at the architecture that validation rows choose."""

from collections.abc import Collection, Iterator

import pandas as pd

from bdl_assets.evaluation.metrics import METRICS
from bdl_assets.reporting.figure import csv_files
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.reporting.wording import number, short_names
from bdl_assets.sweeps.analysis.cube import SMALLEST_SCORE
from bdl_assets.sweeps.choice import at_best_sql

_MOST_METHODS_NAMED, _METHOD_CHARACTERS = 3, 20  # on the first screen
_TRUSTED_COVERAGE = 0.8  # below it, a 90% interval misses twice as often as it says
_SHOWN_METRICS = (
    "l1", "nll", "crps", "raw_coverage_90", "coverage_90", "interval_width_90",
    "calibration_error", "mixture_nll", "joint_nll", "hmc_distance",
)  # fmt: skip
_TEST_SCORES = ", ".join(
    f"max(mean) FILTER (metric = '{name}' AND split = 'test') AS {name}" for name in _SHOWN_METRICS
)
_AT_BEST = f"""
WITH predictors AS (
    SELECT study, dataset, replicate, split, metric,
        max(value) FILTER (predictor = 'oracle') AS oracle,
        max(value) FILTER (predictor = 'constant') AS constant
    FROM baselines WHERE study = $study AND split = 'test'
        AND metric IN ('signal_l1', 'raw_epistemic_std')
    GROUP BY ALL HAVING oracle > 0
), ratios AS (
    -- As in the findings, ratios are paired by replicate and a diverged fit is the constant.
    SELECT dataset, method, variant, metric,
        geomean(greatest(coalesce(value, constant), {SMALLEST_SCORE}) / oracle) AS ratio
    FROM {at_best_sql("scores", "study = $study")}
    JOIN predictors USING (study, dataset, replicate, split, metric)
    WHERE coalesce(value, constant) IS NOT NULL GROUP BY ALL
), costs AS (
    SELECT study, dataset, method, variant, avg(seconds) AS seconds,
        count(converged) AS sampled,
        count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged
    FROM {at_best_sql("fits", "study = $study", sized=False)} GROUP BY ALL
)
SELECT dataset, method, variant, width, depth, seconds, sampled, unconverged, {_TEST_SCORES},
    max(mean) FILTER (metric = 'coverage_90' AND split = 'ood') AS ood_coverage_90,
    max(ratio) FILTER (metric = 'signal_l1') AS error_over_oracle,
    max(ratio) FILTER (metric = 'raw_epistemic_std') AS spread_over_oracle
FROM {at_best_sql("landscape", "study = $study")}
JOIN costs USING (study, dataset, method, variant)
LEFT JOIN ratios USING (dataset, method, variant, metric)
GROUP BY ALL ORDER BY dataset, method, variant
"""


def paragraphs(reader: Reader) -> Iterator[Paragraph]:
    table = reader.frame(_AT_BEST)
    has_ood = table["ood_coverage_90"].notna().any()
    coverages = []
    for method, rows in table.dropna(subset="coverage_90").groupby("method"):
        others = f"raw {_range(rows['raw_coverage_90'])}"
        if has_ood:
            others += f", out of distribution {_range(rows['ood_coverage_90'])}"
        coverages.append(f"{method} {_range(rows['coverage_90'])} ({others})")
    if coverages:
        text = f"The 90% intervals hold {_range(table['coverage_90'])} of test points"
        if has_ood:
            text += f", and {_range(table['ood_coverage_90'])} of those outside the training range"
        yield Paragraph(
            "Coverage",
            f"{text}.",
            "At the best architectures, 90% intervals scaled on validation rows hold this share of"
            f" test points: {'; '.join(coverages)}.",
        )


def off_the_data(reader: Reader, chosen: Collection[str]) -> Iterator[str]:
    """How far each method's intervals hold out of distribution. Those `chosen` come first."""
    table = reader.frame(_AT_BEST).dropna(subset="ood_coverage_90")
    shares = dict(iter(table.groupby("method")["ood_coverage_90"]))
    named = sorted(shares, key=lambda method: (method not in chosen, -shares[method].mean()))
    names = short_names(named, _METHOD_CHARACTERS)
    parts = [
        _range(shares[method], "–") + f" for {names[method]}" * (len(named) > 1)
        for method in named[:_MOST_METHODS_NAMED]
    ]
    if not parts:
        return
    opening = "Outside the training range,"
    if any(shares[name].min() < _TRUSTED_COVERAGE for name in chosen if name in shares):
        opening = "Do not trust the intervals outside the training range:"
    yield f"{opening} 90% intervals hold {', '.join(parts)}."


def _range(shares: pd.Series, to: str = " to ") -> str:
    low, high = number(shares.min(), ".0%"), number(shares.max(), ".0%")
    return low if low == high else f"{low}{to}{high}"


def _read_section(report: Report) -> Values:
    table = report.frame(_AT_BEST).dropna(subset="coverage_90")
    if table.empty:
        return None
    return {
        "rows": table.to_dict("records"),
        "has_reference": table["hmc_distance"].notna().any(),
        "has_oracle": table["error_over_oracle"].notna().any(),
        "metrics": [METRICS[name] for name in _SHOWN_METRICS if table[name].notna().any()],
        "csv": csv_files({"trust": table})["trust"],
    }


SECTION = Section(
    "trust", "Can the uncertainty be trusted?", "sweeps/templates/uncertainty.html", _read_section
)
