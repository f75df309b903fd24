"""How often a classifier is right, which classes it confuses, and whether its probabilities hold.

The findings, the answer and the figure `classes` all come from the two queries here.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.finding import Finding
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import ALPHA
from bdl_assets.tables.disclosure import LEAST_ROWS
from bdl_assets.tabular.wording import folded, labels_of

CONFUSION = """
SELECT label, predicted, count(*) AS n, sum(weight)::FLOAT AS weight
FROM class_predictions
WHERE {in_study} AND predictor = 'model'
GROUP BY label, predicted
ORDER BY try_cast(label AS DOUBLE), label, predicted"""
RELIABILITY = f"""
WITH held_out AS (FROM class_predictions WHERE {{in_study}}),
parts AS (SELECT least(greatest(count(DISTINCT row) // {2 * LEAST_ROWS}, 1), 8) FROM held_out)
SELECT predictor, part, count(*) AS n, sum(weight)::FLOAT AS weight,
    round(sum(weight) ** 2 / sum(weight ** 2))::BIGINT AS effective_n,
    weighted_avg(confidence, weight)::FLOAT AS confidence,
    weighted_avg((label = predicted)::INT, weight)::FLOAT AS accuracy
FROM (
    SELECT *, ntile((FROM parts)) OVER (PARTITION BY predictor ORDER BY confidence, row) AS part
    FROM held_out
)
GROUP BY ALL
ORDER BY ALL"""
_NAME_LENGTH, _MAX_NAMED = 23, 5


@dataclass(frozen=True)
class ClassCheck:
    confusion: pd.DataFrame  # rows of `CONFUSION`
    reliability: pd.DataFrame  # rows of `RELIABILITY`

    @classmethod
    def read(cls, reader: Reader) -> Self | None:
        """It is None unless the study has made a classifier."""
        confusion, reliability = (
            reader.frame(sql.format(in_study="study = $study")) for sql in (CONFUSION, RELIABILITY)
        )
        return cls(confusion, reliability) if len(confusion) else None

    @property
    def findings(self) -> list[Finding]:
        return [self._accuracy(), self._confusions(), self._probabilities()]

    def _accuracy(self) -> Finding:
        table = self.confusion.astype({"weight": float})
        totals = table.groupby("label")["weight"].sum()
        right = table["weight"].where(table["label"] == table["predicted"], 0)
        recalls = (right.groupby(table["label"]).sum() / totals).sort_values(kind="stable")
        worst = [f"{share:.0%} of {name!r}" for name, share in recalls.iloc[:_MAX_NAMED].items()]
        statement = folded(
            f"It is right in {right.sum() / totals.sum():.1%} of held-out rows, against"
            f" {totals.max() / totals.sum():.1%} for guessing the commonest class.",
            f"That is how often its likeliest class is true, in {count(table['n'].sum(), 'row')}.",
            f"From the worst class up, it finds {listed(worst)}.",
        )
        return Finding("accuracy", statement)

    def _confusions(self) -> Finding:
        table = self.confusion.astype({"weight": float})
        shares = table["weight"] / table.groupby("label")["weight"].transform("sum")
        wrong = table.assign(share=shares)[table["label"] != table["predicted"]]
        if wrong.empty:
            return Finding("confusions", "It confused no classes on held-out rows.")
        labels = labels_of([*table["label"], *table["predicted"]], _NAME_LENGTH)
        commonest = wrong.nlargest(_MAX_NAMED, "weight")
        first = commonest.iloc[0]
        pairs = [
            f"{row.label!r} for {row.predicted!r} in {count(row.n, 'row')}"
            for row in commonest.itertuples()
        ]
        statement = folded(
            f"Its commonest mistake is to take {first['share']:.0%} of {labels[first['label']]!r}"
            f" for {labels[first['predicted']]!r}.",
            f"It took {listed(pairs)}.",
        )
        return Finding("confusions", statement)

    def _probabilities(self) -> Finding:
        """Each group, and all rows, has a two-sided binomial test, with Bonferroni's correction."""
        groups = self.reliability[self.reliability["predictor"] == "model"]
        claimed, right = (
            np.r_[np.average(groups[name], weights=groups["weight"]), groups[name]]
            for name in ("confidence", "accuracy")
        )
        rows = np.r_[groups["effective_n"].sum(), groups["effective_n"]]
        hits, chances = (right * rows).round(), claimed.clip(0, 1)
        p_values = 2 * np.minimum(bdtr(hits, rows, chances), bdtrc(hits - 1, rows, chances))
        off = p_values * len(rows) < ALPHA
        at = int(p_values.argmin()) if off.any() and not off[0] else 0
        if at:
            lead = f"Its probabilities are off in places: where it claims {claimed[at]:.1%}, it"
        else:
            verdict = "are too sure" if claimed[0] > right[0] else "are too cautious"
            if not off.any():
                verdict = f"can be believed, as far as {groups['n'].sum():,} rows show"
            lead = f"Its probabilities {verdict}: it claims {claimed[0]:.1%} on average, and"
        statement = folded(
            f"{lead} is right in {right[at]:.1%}.",
            f"Rows were sorted into {count(len(groups), 'group')} by the probability of their"
            " likeliest class. Each group, and all rows together, had a binomial test at"
            f" {ALPHA:.0%} divided by the number of tests. The other classes' probabilities were"
            " not tested.",
        )
        return Finding("probabilities", statement)
