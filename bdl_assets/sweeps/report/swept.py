"""Under which swept settings the valley in depth survives."""

import pandas as pd

from bdl_assets.core.formatting import listed

# A depth verdict appears once for each swept setting that it was judged under.
UNDER_SETTINGS = """
SELECT method, dataset, variant, width, key, key || ' = ' || value AS setting, verdict
FROM verdicts JOIN settings USING (study, method, variant)
WHERE study = $study AND claim = 'optimal_depth' AND metric = 'l1' AND split = 'test'
    AND reason IS NULL
QUALIFY count(DISTINCT value) OVER (PARTITION BY method, key) > 1
ORDER BY method, key, try_cast(value AS DOUBLE), value
"""


def by_setting(rows: pd.DataFrame) -> str:
    """A setting goes by the majority of its cases. The exceptions come first."""
    groups: dict[str, list[str]] = {"fails": [], "is unsettled": [], "survives": []}
    for setting, verdicts in rows.groupby("setting", sort=False)["verdict"]:
        yes, no = ((verdicts == name).mean() for name in ("supported", "not_supported"))
        group = "survives" if yes > 0.5 else "fails" if no > 0.5 else "is unsettled"
        groups[group].append(f"{setting} {_votes(verdicts)}")
    said = [f"{group} with {listed(settings)}." for group, settings in groups.items() if settings]
    return f"The valley in depth {' It '.join(said)}{_weakest_pair(rows)}"


def _weakest_pair(rows: pd.DataFrame) -> str:
    """Settings interact: each may leave the valley in place, and two together remove it."""
    pairs = rows.merge(rows, on=["dataset", "variant", "width", "verdict"]).query("key_x < key_y")
    groups = pairs.groupby(["setting_x", "setting_y"])["verdict"]
    shares = groups.agg(lambda verdicts: (verdicts == "supported").mean())
    if shares.empty or shares.min() > 0.5:
        return ""
    pair = shares.idxmin()
    return f" It has least support where {listed(pair)} {_votes(groups.get_group(pair))}."


def _votes(verdicts: pd.Series) -> str:
    yes, no = ((verdicts == name).sum() for name in ("supported", "not_supported"))
    return f"({yes} for, {no} against, of {len(verdicts)})"
