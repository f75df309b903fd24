"""Methods work on standardised rows; everything outside them is in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.inference.method import Evidence
from bdl_assets.nets.likelihood import Likelihood, Predictive
from bdl_assets.nets.perturbation import Box


def stack(datasets: Sequence[Dataset], split: str) -> Split:
    """One split of several datasets, with the fit as a new first axis."""
    parts = [dataset[split] for dataset in datasets]
    return Split(
        np.array([part.x for part in parts]),
        np.array([part.y for part in parts]),
        np.array([part.signal for part in parts]),
    )


@dataclass(frozen=True)
class Scaling:
    """The moments of each fit's training rows. Class indices and logits are never scaled."""

    likelihood: Likelihood
    x_mean: Array  # [fit, 1, input]
    x_std: Array
    y_mean: Array  # [fit, 1]
    y_std: Array

    @classmethod
    def of(cls, train: Split, likelihood: Likelihood) -> Self:
        x_mean, x_std = _moments(train.x)
        if likelihood.classifies:
            # The inputs are pixels. They share one scale, or a rarely lit one would be magnified.
            x_std = np.full_like(x_std, x_std.mean(axis=-1, keepdims=True))
            y_mean, y_std = np.zeros((len(train.y), 1)), np.ones((len(train.y), 1))
        else:
            y_mean, y_std = _moments(train.y)
        return cls(likelihood, x_mean, x_std, y_mean, y_std)

    def box(self, low: float, high: float) -> Box:
        return Box(
            low=(low - self.x_mean) / self.x_std,
            high=(high - self.x_mean) / self.x_std,
            unit=1 / self.x_std,
        )

    def inputs(self, x: Array) -> Array:
        return ((x - self.x_mean) / self.x_std).astype(np.float32)

    def targets(self, y: Array) -> Array:
        if self.likelihood.classifies:
            return y
        return ((y - self.y_mean) / self.y_std).astype(np.float32)

    def restore(self, predictive: Predictive) -> Predictive:
        if self.likelihood.classifies:
            return predictive
        mean, std = self.y_mean[..., None], self.y_std[..., None]
        draws = predictive.draws * std
        draws += mean
        return Predictive(draws, predictive.noise * np.square(std))

    def restore_evidence(
        self, diagnostics: dict[str, Array], evidence: Evidence, rows: int
    ) -> dict[str, Array]:
        """The evidence is a density of all the targets, so it depends on their unit."""
        log_jacobian = rows * np.log(self.y_std[:, 0])
        restored = diagnostics[evidence.diagnostic] - evidence.sign * log_jacobian
        return diagnostics | {evidence.diagnostic: restored}


def _moments(values: Array) -> tuple[Array, Array]:
    values = values.astype(np.float64, copy=False)
    # Rounding can give a constant a tiny deviation.
    std = values.std(axis=1, keepdims=True) * (np.ptp(values, axis=1, keepdims=True) > 0)
    return values.mean(axis=1, keepdims=True), np.where(std > 0, std, 1.0)
