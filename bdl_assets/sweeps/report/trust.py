"""How well each model's intervals hold, at the architecture that validation rows choose."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.core.formatting import count, listed

METRICS = (
    "l1", "nll", "crps", "raw_coverage_90", "coverage_90", "interval_width_90",
    "calibration_error", "hmc_distance",
)  # fmt: skip
_COLUMNS = ", ".join(
    f"max(mean) FILTER (metric = '{m}' AND split = 'test') AS {m}" for m in METRICS
)
AT_BEST = f"""
WITH best AS (
    SELECT study, dataset, method, variant, width, depth, ensemble_size FROM recommendations
    WHERE study = $study AND rule = 'best'
), costs AS (
    SELECT study, dataset, method, variant, width, depth, avg(seconds) AS seconds,
        count(converged) AS sampled,
        count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged
    FROM fits WHERE study = $study GROUP BY ALL
)
SELECT dataset, method, variant, width, depth, seconds, sampled, unconverged, {_COLUMNS},
    max(mean) FILTER (metric = 'coverage_90' AND split = 'ood') AS ood_coverage_90
FROM best
JOIN landscape USING (study, dataset, method, variant, width, depth, ensemble_size)
JOIN costs USING (study, dataset, method, variant, width, depth)
GROUP BY ALL ORDER BY dataset, method, variant
"""


def worded(at_best: pd.DataFrame, fit_counts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    beyond = bool(at_best["ood_coverage_90"].notna().any())
    parts = [
        f"{method} {_shares(rows['coverage_90'])} (raw {_shares(rows['raw_coverage_90'])}"
        + f", out of distribution {_shares(rows['ood_coverage_90'])}" * beyond
        + ")"
        for method, rows in at_best.dropna(subset="coverage_90").groupby("method")
    ]
    if parts:
        lead = "At the best architectures, 90% intervals scaled on validation rows hold this share"
        yield "Coverage", f"{lead} of test points: {'; '.join(parts)}."
    yield from unconverged(fit_counts)


def unconverged(fit_counts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    doubted = [
        f"{row.unconverged:,} of {count(row.fits, 'fit')} of {row.method}"
        for row in fit_counts.itertuples()
        if row.unconverged
    ]
    if doubted:
        yield (
            "Unconverged chains",
            f"The chains did not converge in {listed(doubted)}. These are scored and included, but"
            " their draws are not shown to come from the posterior, and a comparison with an"
            " unconverged HMC is only a guide. The table diagnostics says how far each is off.",
        )


def _shares(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:.0%}" for value in (values.min(), values.max())))
