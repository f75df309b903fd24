"""Predictors that need no network, and their scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split, scored_splits
from bdl_assets.data.signals import legendre_basis
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.ensemble import Ensemble
from bdl_assets.evaluation.metrics import METRICS, Better, accuracy_scores, uncertainty_scores
from bdl_assets.evaluation.mixture import nearby_pairs


@dataclass(frozen=True)
class GaussianPrediction:
    """A joint Gaussian over a split's points, of covariance `factor factorᵀ` plus the noise."""

    points: Split
    mean: Array  # [point]
    factor: Array  # [point, rank]
    noise: float  # a variance

    @classmethod
    def certain(cls, points: Split, mean: Array, noise: float) -> Self:
        return cls(points, mean, np.zeros((len(mean), 0)), noise)

    @property
    def spread(self) -> Array:
        return np.square(self.factor).sum(axis=1)

    def marginal_nll(self, size: int) -> Array:
        return _nll(self.points.y - self.mean, self.spread + self.noise)

    def joint_nll(self, size: int) -> Array:
        """That of a pair's first point, and of its second given the first."""
        first, second = nearby_pairs(self.points.x)
        errors, variance = self.points.y - self.mean, self.spread + self.noise
        covariance = (self.factor[first] * self.factor[second]).sum(axis=1)
        slope = covariance / variance[first]
        given = _nll(errors[second] - slope * errors[first], variance[second] - slope * covariance)
        return (_nll(errors[first], variance[first]) + given) / 2

    def scores(self) -> dict[str, float]:
        y, signal, mean, spread = (
            each[None] for each in (self.points.y, self.points.signal, self.mean, self.spread)
        )
        noise = np.full_like(spread, self.noise)
        ensemble = Ensemble(y, signal, mean, spread, np.square(y - mean) + spread, noise, self)
        scores = accuracy_scores(ensemble, self.points.has_signal)
        uncertain = uncertainty_scores(Calibrated(ensemble, spread, noise))
        if not self.factor.size:  # with no posterior, it has nothing to say of spreads
            uncertain = {k: v for k, v in uncertain.items() if METRICS[k].better is Better.LOWER}
        return {name: values[0] for name, values in (scores | uncertain).items()}


def _nll(errors: Array, variance: Array) -> Array:
    terms = np.log(2 * math.pi * variance) + np.square(errors) / variance
    return terms[None].sum(axis=1) / (2 * len(terms))  # one point has no pair, and gives NaN


def oracle(train: Split, points: Split, order: int, noise: float) -> GaussianPrediction:
    """Bayesian linear regression on the Legendre basis, given the true order and noise.

    The true coefficients have length 1, so each gets the prior variance 1 / order.
    """
    basis, new_basis = (legendre_basis(each.x[:, 0], order) for each in (train, points))
    precision = basis.T @ basis / noise + order * np.eye(order + 1)
    root = np.linalg.inv(np.linalg.cholesky(precision)).T  # of the covariance
    mean = root @ (root.T @ (basis.T @ train.y)) / noise
    return GaussianPrediction(points, new_basis @ mean, new_basis @ root, noise)


@np.errstate(all="ignore")  # a table's target may be constant in its training rows
def baseline_scores(
    dataset: Dataset, *, centred: bool, polynomial: tuple[int, float] | None
) -> Iterator[tuple[str, str, str, float]]:
    """(predictor, split, metric, value).

    `polynomial` is the order and the noise's variance, if the noise is Gaussian.
    """
    train = dataset["train"]
    for split, points in scored_splits(dataset).items():
        constant = np.full_like(points.y, train.y.mean())
        predictions = {"constant": GaussianPrediction.certain(points, constant, train.y.var())}
        if points.has_signal:
            noise = points.y - points.signal
            shifts = {"signal": 0.0} | ({} if centred else {"shifted_signal": noise.mean()})
            for name, shift in shifts.items():
                mean, variance = points.signal + shift, np.square(noise - shift).mean()
                predictions[name] = GaussianPrediction.certain(points, mean, variance)
        if polynomial:
            predictions["oracle"] = oracle(train, points, *polynomial)
        for predictor, prediction in predictions.items():
            for metric, value in prediction.scores().items():
                if points.has_signal or not np.isnan(value):
                    yield predictor, split, metric, value
