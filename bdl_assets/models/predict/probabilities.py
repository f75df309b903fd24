"""Calibrating a classifier's probabilities, and its conformal prediction sets."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy.special import log_softmax

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError

LEAST_PROBABILITY = 1e-15  # so that one sure mistake does not make a log loss infinite
_BIAS_PRECISION = 4.0  # of the Gaussian prior on each class's bias
_SET_LEVELS = np.r_[np.arange(1, 1000) / 1000, np.arange(9991, 10_000) / 10_000]


def total(values: Array) -> Array:
    """The sum over the last axis. NumPy's own changes its order with the number of rows."""
    return np.asarray(sum(values.T)).T


def softmax(logits: Array) -> Array:
    """Over the last axis. SciPy's has a high fixed cost, and uses NumPy's sum."""
    odds = logits - logits.max(axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= total(odds)[..., None]
    return odds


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
        """Probabilities, [..., class]."""
        return softmax(self.factor * logits + self.biases)


@dataclass(frozen=True)
class ClassCalibration:
    """A mixture's last scaling, and quantiles of the probability of held-out rows' true classes."""

    scaling: TemperatureScaling
    scores: Array  # descending
    levels: Array  # for each, the coverage of sets that reach down to it
    by_class: Array | None = None  # [round level, class]: the same scores within each class

    @classmethod
    def fit(cls, mixed: Array, y: Array, masses: Array) -> Self:
        scaling = TemperatureScaling.fit(-log_loss(mixed), y, masses)
        scores = of_true_class(scaling(-log_loss(mixed)), y)
        order, by_class = np.argsort(-scores, kind="stable"), []
        for of_class in (order[y[order] == each] for each in range(mixed.shape[1])):
            levels = masses[of_class].cumsum() / (masses[of_class].sum() + 1)
            by_class.append(np.r_[scores[of_class], 0][np.searchsorted(levels, _SET_LEVELS - 1e-9)])
        levels = masses[order].cumsum() / (masses.sum() + 1)
        return cls(scaling, scores[order], levels, np.column_stack(by_class)).coarsened()

    def per_class(self) -> "PerClassCalibration":
        if self.by_class is None:
            raise InputError("This model kept nothing to make sets per class by. Fit it again.")
        return PerClassCalibration(self.scaling, self.scores, self.levels, self.by_class)

    def coarsened(self) -> Self:
        """With round levels only. The steps between exact ones are the rows' own weights."""
        places = np.searchsorted(self.levels, _SET_LEVELS - 1e-9)
        supported = places < len(self.scores)
        return replace(self, scores=self.scores[places[supported]], levels=_SET_LEVELS[supported])

    def __call__(self, mixed: Array) -> Array:
        return self.scaling(-log_loss(mixed))

    def sets(self, probabilities: Array, level: float) -> Array:
        """Booleans [row, class]. The likeliest class is always in, so no set is empty."""
        place = np.searchsorted(self.levels, level - 1e-9)
        threshold = self.scores[place] if place < len(self.scores) else 0.0
        return probabilities >= np.minimum(threshold, probabilities.max(axis=1, keepdims=True))


class PerClassCalibration(ClassCalibration):
    """Its sets hold their level within each class. One with too few rows for that is always in."""

    def sets(self, probabilities: Array, level: float) -> Array:
        assert self.by_class is not None
        place = np.searchsorted(_SET_LEVELS, level - 1e-9)
        thresholds = self.by_class[place] if place < len(_SET_LEVELS) else 0.0
        return probabilities >= np.minimum(thresholds, probabilities.max(axis=1, keepdims=True))
