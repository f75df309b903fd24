"""Whether a model's intervals hold, judged from its rows of `coverages`.

The findings, the answer and the figure all ask this, and so agree.
"""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from scipy.special import bdtr

from bdl_assets.models.tasks.task import LEVEL
from bdl_assets.stats.bounds import ALPHA

BY_CLASS = "the true class"  # what defines a classifier's first regions


@dataclass(frozen=True, kw_only=True)
class CoverageCheck:
    overall: pd.Series  # the row for all held-out rows at `LEVEL`
    regions: pd.DataFrame  # their rows, with the columns `p_value` and `falls_short`

    @classmethod
    def of(cls, coverages: pd.DataFrame) -> Self:
        """Each region has a one-sided binomial test, with Bonferroni's correction."""
        at_level = coverages[coverages["level"] == LEVEL]
        regions = at_level[at_level["split_by"].notna()]
        p_values = bdtr((regions["coverage"] * regions["n"]).round(), regions["n"], LEVEL)
        return cls(
            overall=at_level[at_level["split_by"].isna()].iloc[0],
            regions=regions.assign(p_value=p_values, falls_short=p_values * len(regions) < ALPHA),
        )

    @property
    def of_sets(self) -> bool:
        return bool((self.regions["split_by"] == BY_CLASS).any())

    @property
    def noun(self) -> str:
        return "sets" if self.of_sets else "intervals"

    @property
    def too_narrow(self) -> bool:
        return bool(self.overall["coverage"] < self.overall["band_low"])

    @property
    def too_wide(self) -> bool:
        return bool(self.overall["coverage"] > self.overall["band_high"])

    @property
    def short_regions(self) -> pd.DataFrame:
        """The surest shortfall comes first."""
        return self.regions[self.regions["falls_short"]].sort_values("p_value", kind="stable")
