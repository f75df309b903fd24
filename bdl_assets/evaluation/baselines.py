"""Predictors that need no network, and their scores."""

import math
from dataclasses import dataclass
from functools import cached_property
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
    """For each dataset, a joint Gaussian over a split's points: `factor factorᵀ` plus the noise."""

    points: Split
    mean: Array  # [dataset, point]
    factor: Array  # [dataset, point, rank]
    noise: Array  # a variance, [dataset, 1]

    @classmethod
    def certain(cls, points: Split, mean: Array, noise: Array) -> Self:
        shape = points.y.shape
        return cls(points, np.broadcast_to(mean, shape), np.zeros((*shape, 0)), noise)

    @cached_property
    def spread(self) -> Array:
        return np.square(self.factor).sum(axis=-1)

    def marginal_nll(self, size: int) -> Array:
        return _nll(self.points.y - self.mean, self.spread + self.noise)

    def joint_nll(self, size: int) -> Array:
        """That of a pair's first point, and of its second given the first."""
        dataset = np.arange(len(self.mean))[:, None]
        first, second = ((dataset, each) for each in nearby_pairs(self.points.x))
        errors, variance = self.points.y - self.mean, self.spread + self.noise
        covariance = (self.factor[first] * self.factor[second]).sum(axis=-1)
        slope = covariance / variance[first]
        given = _nll(errors[second] - slope * errors[first], variance[second] - slope * covariance)
        return (_nll(errors[first], variance[first]) + given) / 2

    def scores(self) -> dict[str, Array]:
        points, noise = self.points, np.broadcast_to(self.noise, self.mean.shape)
        ensemble = Ensemble(points.y, points.signal, self.mean, self.spread, noise, self)
        uncertain = uncertainty_scores(Calibrated(ensemble, self.spread, noise))
        if not self.factor.size:  # with no posterior, it has nothing to say of spreads
            uncertain = {k: v for k, v in uncertain.items() if METRICS[k].better is Better.LOWER}
        return accuracy_scores(ensemble, points.has_signal) | uncertain


def _nll(errors: Array, variance: Array) -> Array:
    terms = np.log(2 * math.pi * variance) + np.square(errors) / variance
    return terms.sum(axis=1) / (2 * terms.shape[1])  # one point has no pair, and gives NaN


def oracle(train: Split, points: Split, order: int, noise: float) -> GaussianPrediction:
    """Bayesian linear regression on the Legendre basis, given the true order and noise.

    The true coefficients have length 1, so each gets the prior variance 1 / order.
    """
    basis, new_basis = (legendre_basis(each.x[..., 0], order) for each in (train, points))
    precision = basis.mT @ basis / noise + order * np.eye(order + 1)
    root = np.linalg.inv(np.linalg.cholesky(precision)).mT  # of the covariance
    mean = new_basis @ root @ (root.mT @ (basis.mT @ train.y[..., None])) / noise
    return GaussianPrediction(points, mean[..., 0], new_basis @ root, np.full((1, 1), noise))


@np.errstate(all="ignore")  # a table's target may be constant in its training rows
def baseline_scores(
    datasets: Dataset, *, centred: bool, polynomial: tuple[int, float] | None
) -> dict[tuple[str, str, str], Array]:
    """By predictor, split and metric, a value for each of the stacked datasets.

    `polynomial` is the order and the noise's variance, if the noise is Gaussian.
    """
    train, scores = datasets["train"], dict[tuple[str, str, str], Array]()
    moments = train.y.mean(axis=1, keepdims=True), train.y.var(axis=1, keepdims=True)
    for split, points in scored_splits(datasets).items():
        predictions = {"constant": GaussianPrediction.certain(points, *moments)}
        if points.has_signal:
            noise = points.y - points.signal
            shifts = {"signal": np.zeros(1)}
            if not centred:
                shifts["shifted_signal"] = noise.mean(axis=1, keepdims=True)
            for name, shift in shifts.items():
                variance = np.square(noise - shift).mean(axis=1, keepdims=True)
                predictions[name] = GaussianPrediction.certain(
                    points, points.signal + shift, variance
                )
        if polynomial:
            predictions["oracle"] = oracle(train, points, *polynomial)
        for predictor, prediction in predictions.items():
            scores |= {(predictor, split, name): v for name, v in prediction.scores().items()}
    return scores
