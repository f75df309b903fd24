"""Calibrating a classifier's probabilities, and its conformal prediction sets."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy.special import log_softmax

from bdl_assets.core.arrays import Array

LEAST_PROBABILITY = 1e-15  # so that one sure mistake does not make a log loss infinite
_BIAS_PRECISION = 4.0  # of the Gaussian prior on each class's bias
_SET_LEVELS = np.r_[np.arange(1, 1000) / 1000, np.arange(9991, 10_000) / 10_000]


def of_true_class(probabilities: Array, y: Array) -> Array:
    """[row]. A class of −1 is one that the model does not know."""
    return np.where(y < 0, 0, probabilities[np.arange(len(y)), y.astype(int)])


def log_loss(true_probabilities: Array) -> Array:
    return -np.log(np.maximum(true_probabilities, LEAST_PROBABILITY))


@dataclass(frozen=True)
class TemperatureScaling:
    """One factor on the log probabilities, and a bias for each class. Models save these fields."""

    factor: float
    biases: Array

    @classmethod
    def fit(cls, logits: Array, y: Array, masses: Array) -> Self:
        """The labels are softened by one unit's worth, so that no sample can prove certainty."""
        classes, softening = logits.shape[1], 1 / (masses.sum() + 2)
        labels = np.eye(classes)[y] * (1 - softening) + softening / classes

        def loss(parameters: Array) -> tuple[float, Array]:
            factor, biases = parameters[0], parameters[1:]
            logs = log_softmax(factor * logits + biases, axis=1)
            errors = masses[:, None] * (np.exp(logs) - labels)
            value = _BIAS_PRECISION / 2 * biases @ biases - masses @ (labels * logs).sum(axis=1)
            slopes = np.r_[(errors * logits).sum(), errors.sum(axis=0) + _BIAS_PRECISION * biases]
            return value / masses.sum(), slopes / masses.sum()

        start, bounds = np.r_[1, np.zeros(classes)], [(0.01, 100), *[(None, None)] * classes]
        found = scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).x
        return cls(float(found[0]), found[1:])

    def __call__(self, logits: Array) -> Array:
        """Log probabilities, [..., class]."""
        return log_softmax(self.factor * logits + self.biases, axis=-1)


@dataclass(frozen=True)
class ClassCalibration:
    """A mixture's last scaling, and quantiles of the probability of held-out rows' true classes."""

    scaling: TemperatureScaling
    scores: Array  # descending
    levels: Array  # for each, the coverage of sets that reach down to it

    @classmethod
    def fit(cls, mixed: Array, y: Array, masses: Array) -> Self:
        scaling = TemperatureScaling.fit(-log_loss(mixed), y, masses)
        scores = of_true_class(np.exp(scaling(-log_loss(mixed))), y)
        order = np.argsort(-scores, kind="stable")
        return cls(scaling, scores[order], masses[order].cumsum() / (masses.sum() + 1)).coarsened()

    def coarsened(self) -> Self:
        """With round levels only. The steps between exact ones are the rows' own weights."""
        places = np.searchsorted(self.levels, _SET_LEVELS - 1e-9)
        supported = places < len(self.scores)
        return replace(self, scores=self.scores[places[supported]], levels=_SET_LEVELS[supported])

    def __call__(self, mixed: Array) -> Array:
        return np.exp(self.scaling(-log_loss(mixed)))

    def sets(self, probabilities: Array, level: float) -> Array:
        """Booleans [row, class]. The likeliest class is always in, so no set is empty."""
        place = np.searchsorted(self.levels, level - 1e-9)
        threshold = self.scores[place] if place < len(self.scores) else 0.0
        return probabilities >= np.minimum(threshold, probabilities.max(axis=1, keepdims=True))
