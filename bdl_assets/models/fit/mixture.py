"""Choosing the recipes of a mixture by their out-of-fold predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array

ROUNDS = 10
_TOLERANCE = 0.001  # the share by which the loss may rise, so that predictions are quicker


@dataclass(frozen=True)
class Forecasts:
    """Several candidates' predictions of the same rows, as `Task.forecast` gives them."""

    values: Array  # [candidate, row, value]
    y: Array
    weights: Array
    loss: Callable[[Array, Array, Array], Array]  # a `Task.loss`
    costs: Array  # [candidate]: of a prediction

    def take(self, rows: Array) -> Self:
        return replace(
            self, values=self.values[:, rows], y=self.y[rows], weights=self.weights[rows]
        )

    def losses(self) -> Array:
        return self.loss(self.values, self.y, self.weights)

    def loss_of_mixture(self, shares: Array) -> float:
        return self.loss(np.tensordot(shares, self.values, 1)[None], self.y, self.weights).item()

    def shares(self) -> Array:
        """Greedy ensemble selection: each round adds the candidate that helps most, even again."""
        counts, total = np.zeros(len(self.values)), np.zeros_like(self.values[0])
        for size in range(1, ROUNDS + 1):
            best = self.loss((total + self.values) / size, self.y, self.weights).argmin()
            counts[best] += 1
            total += self.values[best]
        return self._pruned(counts / ROUNDS)

    def _pruned(self, shares: Array) -> Array:
        """Without the candidates that hardly help. The costliest is the first to be tried."""
        limit = self.loss_of_mixture(shares) * (1 + _TOLERANCE)
        for place in np.argsort(-self.costs, kind="stable"):
            if 0 < shares[place] < 1:
                others = np.where(np.arange(len(shares)) == place, 0, shares)
                if self.loss_of_mixture(others := others / others.sum()) <= limit:
                    shares = others
        return shares
