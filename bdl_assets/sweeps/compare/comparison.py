"""The tests, ranks and tables of a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count, percent
from bdl_assets.core.typesetting import Entry, TextTable, plus_minus, rounded
from bdl_assets.stats.bounds import ALPHA, EXPLORATORY_UP_TO, Differences
from bdl_assets.stats.ranking import Pairs, critical_difference, may_be_best, mean_ranks
from bdl_assets.sweeps.compare.scores import PairedScores

_MOST_DATASETS = 4  # that have a column of their own
_MOST_PAIRS = 45  # beyond this, only the pairs with the best are listed


@dataclass(frozen=True)
class Comparison:
    scores: PairedScores
    alpha: float = ALPHA

    @cached_property
    def overall(self) -> Array:
        """[replicate, model]. Datasets may share their functions, so they are averaged first."""
        return self.scores.losses.mean(axis=1)

    @cached_property
    def order(self) -> list[int]:
        """The models, the best first."""
        return list(self.overall.mean(axis=0).argsort(kind="stable"))

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.of(self.overall, self.alpha, self.scores.overlap)

    @cached_property
    def ranks(self) -> Array:
        return mean_ranks(np.concatenate(self.scores.losses))

    @cached_property
    def critical_difference(self) -> float:
        replicates, datasets, models = self.scores.values.shape
        independent = replicates / (1 + replicates * self.scores.overlap)
        return critical_difference(models, datasets * independent, self.alpha)

    def summary(self, losses: Array) -> tuple[Array, Array]:
        """Each model's mean and its standard error, in the metric's units."""
        means = Differences.of(losses, self.scores.overlap)
        if not self.scores.is_ratio:
            return means.mean, means.stderr
        return np.exp(means.mean), np.exp(means.mean) * means.stderr

    def model_rows(self) -> Iterator[dict[str, Any]]:
        means, stderrs = self.summary(self.overall)
        tied = may_be_best(self.overall, self.alpha, self.scores.overlap)
        for model in self.order:
            yield {
                "model": self.scores.models[model],
                "mean": float(means[model]),
                "stderr": float(stderrs[model]),
                "tied": bool(tied[model]),
                "mean_rank": float(self.ranks[model]),
                "seconds": float(self.scores.seconds[model]),
            }

    @np.errstate(over="ignore")  # with few replicates, a bound may be infinite
    def pair_rows(self) -> Iterator[dict[str, Any]]:
        """The worse of each pair against the better. A ratio is given less 1."""
        pairs, scale = self.pairs, np.expm1 if self.scores.is_ratio else float
        for better, worse in combinations(self.order, 2):
            low, at = pairs.low[worse, better], (worse, better)
            yield {
                "model": self.scores.models[worse],
                "against": self.scores.models[better],
                "excess": float(scale(pairs.mean[at])),
                "low": float(scale(low)),
                "high": float(scale(pairs.high[at])),
                "p": float(pairs.p[at]),
                "outcome": "untested" if np.isnan(low) else "loses" if low > 0 else "ties",
            }

    def models_table(self) -> TextTable:
        scores = self.scores
        columns = {scores.measure: self.overall}
        if 1 < len(scores.datasets) <= _MOST_DATASETS:
            columns = dict(
                zip(_told_apart(scores.datasets), scores.losses.swapaxes(0, 1), strict=True)
            )
            columns[f"{scores.measure}, all"] = self.overall
        entries = [self._entries(losses) for losses in columns.values()]
        rows = [
            [
                Entry(scores.models[model]),
                *(column[model] for column in entries),
                Entry(f"{self.ranks[model]:.2f}"),
                Entry(f"{float(f'{scores.seconds[model]:.2g}'):g}"),
            ]
            for model in self.order
        ]
        names = ["model", *columns, "mean rank", "CPU s"]
        return TextTable(names, [False] + [True] * (len(names) - 1), rows)

    def _entries(self, losses: Array) -> list[Entry]:
        tied = may_be_best(losses, self.alpha, self.scores.overlap)
        texts = map(plus_minus, *self.summary(losses))
        return [Entry(text, bool(bold)) for text, bold in zip(texts, tied, strict=True)]

    def pairs_table(self) -> TextTable:
        rows = list(self.pair_rows())
        if len(rows) > _MOST_PAIRS:
            rows = rows[: len(self.order) - 1]
        entries = [
            [row["model"], row["outcome"], row["against"], *self._effect(row), _p_value(row["p"])]
            for row in rows
        ]
        names = ["model", "outcome", "against", "worse by", "bounds", "p"]
        return TextTable(
            names, [False] * 3 + [True] * 3, [list(map(Entry, each)) for each in entries]
        )

    def _effect(self, row: dict[str, Any]) -> tuple[str, str]:
        stderr = (row["high"] - row["low"]) / 4  # roughly, which is enough to round by
        effect, low, high = (
            percent(row[key]) if self.scores.is_ratio else rounded(row[key], stderr)[0]
            for key in ("excess", "low", "high")
        )
        return effect, "–" if np.isnan(row["low"]) else f"{low} to {high}"

    def caption(self, marked: str) -> str:
        """`marked` says how the table shows the best and its ties."""
        scores = self.scores
        replicates, datasets, _ = scores.values.shape
        mean = "geometric mean" if scores.is_ratio else "mean"
        sentences = [
            f"The {scores.split} {scores.measure} of each model, at the architecture that"
            f" validation rows choose: the {mean} ± its standard error over"
            f" {count(replicates, 'replicate')}"
            f" of {count(datasets, 'dataset')}. Lower is better. {marked} are the best and its"
            " ties: those that no other is shown to beat, by paired t tests with Bonferroni's"
            " correction at"
            f" α = {self.alpha:.3g}. Mean ranks differ if they are more than"
            f" {self.critical_difference:.2f} apart (Nemenyi).",
            *scores.notes,
        ]
        if replicates <= EXPLORATORY_UP_TO:
            sentences.append("With so few replicates, a tie says little.")
        return " ".join(sentences)


def _told_apart(labels: list[str]) -> list[str]:
    """Without the parts that all have, so that the table fits a page."""
    parts = [label.split("-") for label in labels]
    shared = set.intersection(*map(set, parts))
    short = ["-".join(part for part in each if part not in shared) for each in parts]
    return short if all(short) and len(set(short)) == len(short) else labels


def _p_value(p: float) -> str:
    return "–" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.2g}"
