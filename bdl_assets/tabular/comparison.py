"""Whether a model beats its baselines, on the rows that model selection did not use."""

from dataclasses import dataclass
from enum import Enum
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import listed
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import ALPHA, Differences, Estimate, Verdict
from bdl_assets.tabular.wording import PREDICTORS, number

MIN_FOLDS = 3  # with rows that selection did not use; fewer say too little of the noise
FOLD_ERRORS = """
SELECT predictor, fold, chose AS used_for_selection, count(*) AS n,
    sum(coalesce(weight, 1) ORDER BY row) AS weight,
    sum(coalesce(weight, 1) * (y - mean) ** 2 ORDER BY row) AS squared_error
FROM predictions
WHERE {in_study}
GROUP BY ALL
ORDER BY ALL"""


class Standing(Enum):
    """Each value is the verdict on the claim that the networks beat every baseline."""

    NETWORKS_WIN = Verdict.SUPPORTED
    BASELINE_WINS = Verdict.NOT_SUPPORTED
    TIED = Verdict.INCONCLUSIVE
    UNTESTED = Verdict.EXPLORATORY


def fold_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """The rows of `FOLD_ERRORS`, for predictions that are not stored yet."""
    squared = predictions["weight"] * (predictions["y"] - predictions["mean"]) ** 2
    rows = predictions.assign(n=1, squared_error=squared)
    groups = rows.groupby(["predictor", "fold", "used_for_selection"])
    return groups[["n", "weight", "squared_error"]].sum().reset_index()


@dataclass(frozen=True, kw_only=True)
class BaselineComparison:
    standing: Standing
    rival: str  # the best of the baselines that decide the standing
    rmse: pd.Series  # by predictor, the least first
    rows: int
    folds: int

    @classmethod
    def of(cls, errors: pd.DataFrame) -> Self:
        """`errors` are rows of `FOLD_ERRORS`.

        Each baseline has a two-sided t test, paired by fold since rows of one group or time are
        not independent. It is of log ratios, so that one wild fold cannot hide a steady gap.
        """
        untouched = errors[~errors["used_for_selection"]]
        testable = untouched["fold"].nunique() >= MIN_FOLDS
        errors = untouched if testable else errors
        totals = errors.groupby("predictor")[["squared_error", "weight", "n"]].sum()
        rmse = ((totals["squared_error"] / totals["weight"]) ** 0.5).sort_values(kind="stable")
        baselines = rmse.drop("model")

        by_fold = errors.pivot_table("squared_error", "fold", "predictor", aggfunc="sum")
        logs = np.log(by_fold.clip(lower=np.finfo(float).tiny))
        gaps = Differences.of(logs[baselines.index].sub(logs["model"], axis=0).to_numpy())
        beaten = (gaps.lower(ALPHA / 2) > 0) & (baselines > rmse["model"])
        winning = (gaps.upper(ALPHA / 2) < 0) & (baselines < rmse["model"])
        if not testable:
            standing, rivals = Standing.UNTESTED, baselines
        elif winning.any():
            standing, rivals = Standing.BASELINE_WINS, baselines[winning]
        elif beaten.all():
            standing, rivals = Standing.NETWORKS_WIN, baselines
        else:
            standing, rivals = Standing.TIED, baselines[~beaten]
        rows = int(totals["n"]["model"])
        return cls(standing=standing, rival=rivals.index[0], rmse=rmse, rows=rows, folds=gaps.n)

    @property
    def summary(self) -> str:
        rival = PREDICTORS[self.rival]
        ours, theirs = number(self.rmse["model"]), number(self.rmse[self.rival])
        return {
            Standing.NETWORKS_WIN: f"The networks beat every baseline: their RMSE is {ours},"
            f" against {theirs} for {rival}.",
            Standing.BASELINE_WINS: f"A baseline wins: {rival} has an RMSE of {theirs}, against"
            f" {ours} for the networks.",
            Standing.TIED: f"The networks are tied with {rival}: their RMSE is {ours} against"
            f" {theirs}, a gap that may be noise.",
            Standing.UNTESTED: f"No fair test of the baselines: the networks' RMSE of {ours},"
            f" against {theirs} for {rival}, counts rows that chose them.",
        }[self.standing]

    @property
    def finding(self) -> Finding:
        if self.standing is Standing.UNTESTED:
            basis = (
                f"Fewer than {MIN_FOLDS} folds have rows that model selection did not use, so these"
                f" errors are of all {self.rows:,} held-out rows, which favours the networks."
            )
        else:
            basis = (
                f"These errors are of {self.rows:,} held-out rows, each predicted by a model that"
                f" it did not help to choose. A win must be more than the noise between their"
                f" {self.folds} folds."
            )
        others = self.rmse.drop(["model", self.rival])
        rest = [f"{number(value)} for {PREDICTORS[name]}" for name, value in others.items()]
        rival_rmse = self.rmse[self.rival]
        estimate = Estimate(
            effect=1 - self.rmse["model"] / rival_rmse if rival_rmse else np.nan,
            replicates=self.folds,
            verdict=self.standing.value,
        )
        statement = f"{self.summary} The others are {listed(rest)}. {basis}"
        return Finding("baselines", statement, estimate, Unit.GAIN)


def read_comparison(reader: Reader) -> BaselineComparison | None:
    """It is None until the model is made."""
    errors = reader.frame(FOLD_ERRORS.format(in_study="study = $study"))
    return BaselineComparison.of(errors) if len(errors) else None
