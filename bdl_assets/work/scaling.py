"""Methods work on standardised rows; everything outside them is in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.inference.method import Predictive
from bdl_assets.nets.perturbation import Box


def stack(datasets: Sequence[Dataset], split: str) -> Split:
    """One split of several datasets, with the fit as a new first axis."""
    parts = [dataset[split] for dataset in datasets]
    return Split(
        np.stack([part.x for part in parts]),
        np.stack([part.y for part in parts]),
        np.stack([part.signal for part in parts]),
    )


@dataclass(frozen=True)
class Scaling:
    x_mean: Array  # [fit, 1, input]
    x_std: Array
    y_mean: Array  # [fit, 1]
    y_std: Array

    @classmethod
    def of(cls, train: Split) -> Self:
        x_mean, x_std = _moments(train.x)
        if train.labelled:  # pixels keep one scale: a rarely lit one must not be magnified
            ones = np.ones((len(train.y), 1), np.int64)
            return cls(
                x_mean, np.full_like(x_std, x_std.mean(axis=-1, keepdims=True)), 0 * ones, ones
            )
        return cls(x_mean, x_std, *_moments(train.y))

    def box(self, low: float, high: float) -> Box:
        unit = 1 / self.x_std
        return Box((low - self.x_mean) / self.x_std, (high - self.x_mean) / self.x_std, unit)

    def inputs(self, x: Array) -> Array:
        return ((x - self.x_mean) / self.x_std).astype(np.float32)

    def targets(self, y: Array) -> Array:
        if y.dtype.kind == "i":  # classes
            return y
        return ((y - self.y_mean) / self.y_std).astype(np.float32)

    def restore(self, predictive: Predictive) -> Predictive:
        if predictive.draws.ndim == 4:  # logits
            return predictive
        mean, std = self.y_mean[..., None], self.y_std[..., None]
        return Predictive(predictive.draws * std + mean, predictive.noise * np.square(std))

    def restore_evidence(self, diagnostics: dict[str, Array], rows: int) -> dict[str, Array]:
        """A density of all the targets changes with their unit."""
        shift = rows * np.log(self.y_std[:, 0])
        shifts = {"free_energy": shift, "log_marginal_likelihood": -shift}
        return {name: values + shifts.get(name, 0) for name, values in diagnostics.items()}


def _moments(values: Array) -> tuple[Array, Array]:
    values = values.astype(np.float64, copy=False)
    # Rounding can give a constant a tiny deviation.
    std = values.std(axis=1, keepdims=True) * (np.ptp(values, axis=1, keepdims=True) > 0)
    return values.mean(axis=1, keepdims=True), np.where(std > 0, std, 1.0)
