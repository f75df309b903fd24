"""Whether a model beats its baselines, on the rows that model selection did not use."""

from dataclasses import dataclass
from enum import Enum
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import listed, significant
from bdl_assets.models.predict.probabilities import log_loss
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import ALPHA, Differences, Estimate, Verdict, overlap_of
from bdl_assets.tabular.wording import PREDICTORS, folded

MIN_FOLDS = 3  # with rows that selection did not use; fewer say too little of the noise
_WIDEST_TIE = 1.25  # a greater ratio of errors may be noise, but nobody would call it a tie
_MEASURES = {
    "RMSE": "The RMSE is the root of the mean squared error, in the target's units.",
    "log loss": "The log loss is lower the more probability the true class gets.",
}
FOLD_ERRORS = """
SELECT predictor, fold, chose, measure, count(*) AS n,
    sum(weight ORDER BY row) AS weight, sum(weight * loss ORDER BY row) AS loss
FROM (
    SELECT study, predictor, row, fold, chose, coalesce(weight, 1) AS weight, 'RMSE' AS measure,
        (y - mean) ** 2 AS loss
    FROM predictions
    UNION ALL
    SELECT study, predictor, row, fold, chose, weight, 'log loss', -ln(greatest(probability, 1e-15))
    FROM class_predictions
)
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
    if "probability" in predictions:
        measure, losses = "log loss", log_loss(predictions["probability"])
    else:
        measure, losses = "RMSE", (predictions["y"] - predictions["mean"]) ** 2
    rows = predictions.assign(n=1, measure=measure, loss=predictions["weight"] * losses)
    groups = rows.groupby(["predictor", "fold", "chose", "measure"])
    return groups[["n", "weight", "loss"]].sum().reset_index()


@dataclass(frozen=True, kw_only=True)
class BaselineComparison:
    standing: Standing
    rival: str  # the best of the baselines that decide the standing
    measure: str  # RMSE or log loss
    scores: pd.Series  # by predictor, the least first
    rows: int
    folds: int

    @classmethod
    def of(cls, errors: pd.DataFrame) -> Self:
        """`errors` are rows of `FOLD_ERRORS`.

        Each baseline has a two-sided t test, paired by fold since rows of one group or time are
        not independent. It is of log ratios, so that one wild fold cannot hide a steady gap.
        """
        untouched = errors[~errors["chose"]]
        testable = untouched["fold"].nunique() >= MIN_FOLDS
        errors = untouched if testable else errors
        totals = errors.groupby("predictor")[["loss", "weight", "n"]].sum()
        measure = errors["measure"].iloc[0]
        power = 0.5 if measure == "RMSE" else 1
        scores = ((totals["loss"] / totals["weight"]) ** power).sort_values(kind="stable")
        baselines = scores.drop("model")

        by_fold = errors.pivot_table("loss", "fold", "predictor", aggfunc="sum")
        logs = np.log(by_fold.clip(lower=np.finfo(float).tiny))
        by_baseline = logs[baselines.index].sub(logs["model"], axis=0).to_numpy()
        gaps = Differences.of(by_baseline, overlap_of(len(by_fold)))
        beaten = (gaps.lower(ALPHA / 2) > 0) & (baselines > scores["model"])
        winning = (gaps.upper(ALPHA / 2) < 0) & (baselines < scores["model"])
        if not testable:
            standing, rivals = Standing.UNTESTED, baselines
        elif winning.any():
            standing, rivals = Standing.BASELINE_WINS, baselines[winning]
        elif beaten.all():
            standing, rivals = Standing.NETWORKS_WIN, baselines
        else:
            standing, rivals = Standing.TIED, baselines[~beaten]
        rows = int(totals["n"]["model"])
        return cls(
            standing=standing,
            rival=rivals.index[0],
            measure=measure,
            scores=scores,
            rows=rows,
            folds=gaps.n,
        )

    @property
    def summary(self) -> str:
        rival, measure = PREDICTORS[self.rival], self.measure
        ours, theirs = significant(self.scores["model"]), significant(self.scores[self.rival])
        low, high = sorted(self.scores[["model", self.rival]])
        tied = "is tied with" if high <= _WIDEST_TIE * low else "cannot be told apart from"
        return {
            Standing.NETWORKS_WIN: f"The model beats every baseline: its {measure} is {ours},"
            f" against {theirs} for {rival}.",
            Standing.BASELINE_WINS: f"A baseline wins: the {measure} of {rival} is {theirs},"
            f" against {ours} for the model.",
            Standing.TIED: f"The model {tied} {rival}: its {measure} is {ours}"
            f" against {theirs}, a gap that may be noise.",
            Standing.UNTESTED: f"No fair test of the baselines: the model's {measure} of"
            f" {ours}, against {theirs} for {rival}, counts rows that chose it.",
        }[self.standing]

    @property
    def finding(self) -> Finding:
        if self.standing is Standing.UNTESTED:
            basis = (
                f"Fewer than {MIN_FOLDS} folds have rows that model selection did not use, so these"
                f" errors are of all {self.rows:,} held-out rows, which favours the model."
            )
        else:
            basis = (
                f"These errors are of {self.rows:,} held-out rows, each predicted by a model that"
                f" it did not help to choose. A win must be more than the noise between their"
                f" {self.folds} folds."
            )
        others = self.scores.drop(["model", self.rival])
        rest = [f"{significant(value)} for {PREDICTORS[name]}" for name, value in others.items()]
        rival_scores = self.scores[self.rival]
        estimate = Estimate(
            effect=1 - self.scores["model"] / rival_scores if rival_scores else np.nan,
            replicates=self.folds,
            verdict=self.standing.value,
        )
        test = f"{_MEASURES[self.measure]} It is {listed(rest)}. {basis}"
        return Finding("baselines", folded(self.summary, test), estimate, Unit.GAIN)


def read_comparison(reader: Reader) -> BaselineComparison | None:
    """It is None until the model is made."""
    errors = reader.frame(FOLD_ERRORS.format(in_study="study = $study"))
    return BaselineComparison.of(errors) if len(errors) else None
