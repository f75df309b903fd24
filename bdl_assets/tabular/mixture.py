"""Choosing the recipes of a mixture by their out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, Quantiles, crps

ROUNDS = 10  # so shares are whole tenths


@dataclass(frozen=True)
class Forecasts:
    """What the choice needs of several candidates' predictions of the same rows."""

    quantiles: Array  # [candidate, row, level], at `CRPS_LEVELS`
    means: Array  # [candidate, row]
    y: Array
    weights: Array

    @classmethod
    def of(cls, predictions: Sequence[Quantiles], y: Array, weights: Array) -> Self:
        quantiles = np.stack([each.at(CRPS_LEVELS) for each in predictions])
        return cls(quantiles, np.stack([each.mean for each in predictions]), y, weights)

    def take(self, rows: Array) -> "Forecasts":
        return Forecasts(
            self.quantiles[:, rows], self.means[:, rows], self.y[rows], self.weights[rows]
        )

    def mixed(self, shares: Array) -> "Forecasts":
        """The mixture as the only candidate."""
        quantiles, means = (np.tensordot(shares, each, 1) for each in (self.quantiles, self.means))
        return Forecasts(quantiles[None], means[None], self.y, self.weights)

    def losses(self) -> Array:
        """Each candidate's CRPS^(2/3) × RMSE^(1/3). The CRPS alone would neglect a long tail."""
        scores = np.average(crps(self.quantiles, self.y), axis=1, weights=self.weights)
        squared = np.average(np.square(self.means - self.y), axis=1, weights=self.weights)
        return scores ** (2 / 3) * squared ** (1 / 6)

    def shares(self) -> Array:
        """Ensemble selection (Caruana et al. 2004): each round adds the candidate that helps most.

        One may be added several times.
        """
        counts = np.zeros(len(self.means))
        quantiles, means = np.zeros_like(self.quantiles[0]), np.zeros_like(self.means[0])
        for size in range(1, ROUNDS + 1):
            trials = Forecasts(
                (quantiles + self.quantiles) / size,
                (means + self.means) / size,
                self.y,
                self.weights,
            )
            best = trials.losses().argmin()
            counts[best] += 1
            quantiles, means = quantiles + self.quantiles[best], means + self.means[best]
        return counts / ROUNDS
