"""One recipe's networks in a mixture, with their calibration."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
from scipy.special import entr, log_softmax

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.probabilities import TemperatureScaling, log_loss, of_true_class
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, Quantiles, Recalibration, crps
from bdl_assets.nets.choice import cpu_engine
from bdl_assets.work.heads import ClassHead, NumberHead
from bdl_assets.work.recipes import Predictor

Prediction = TypeVar("Prediction", Quantiles, Array)
_TAIL_INDEX = 4.0  # beyond the errors that were seen; real ones seldom fall off exponentially


@dataclass(frozen=True, kw_only=True)
class Component(ABC, Generic[Prediction]):
    name: str
    predictor: Predictor
    weights: Array  # [fold, member, parameter]
    share: float = 1.0

    @classmethod
    @abstractmethod
    def calibrated(
        cls,
        name: str,
        predictor: Predictor,
        weights: Array,
        outputs: Array,
        y: Array,
        masses: Array,
    ) -> Self:
        """`outputs` are out of fold, [member, row, output]."""

    @abstractmethod
    def of_outputs(self, outputs: Array) -> Prediction:
        """The calibrated prediction from outputs [fold, member, row, output]."""

    @abstractmethod
    def disagreement(self, outputs: Array) -> Array:
        """The epistemic uncertainty, [row], among networks with outputs [network, row, output]."""

    @abstractmethod
    def point(self, outputs: Array) -> Array:
        """One network's mean or probabilities, [row, target]. It is quick, but rough."""

    @abstractmethod
    def slopes(self, outputs: Array, targets: Array) -> Array:
        """The gradient in the outputs, [row, output], of each row's chosen target of `point`."""

    @staticmethod
    @abstractmethod
    def forecast(prediction: Prediction, y: Array) -> Array:
        """What `loss` needs of a prediction, [row, value]. That of a mixture is the parts' mean."""

    @staticmethod
    @abstractmethod
    def loss(forecasts: Array, y: Array, weights: Array) -> Array:
        """From [candidate, row, value] to each candidate's loss."""

    def predict(self, inputs: Array) -> tuple[Prediction, Array]:
        """The prediction of all folds together, and their networks' disagreement."""
        # The fused engine treats every row alike, so no row's result depends on the other rows.
        x, engine = self.predictor.features(inputs), cpu_engine()
        outputs = np.stack([self.predictor.outputs(each, x, engine) for each in self.weights])
        return self.of_outputs(outputs), self.disagreement(np.concatenate(outputs))


@dataclass(frozen=True, kw_only=True)
class NumberComponent(Component[Quantiles]):
    # It gives the errors' shape to a Gaussian head, and tempers a histogram.
    recalibration: Recalibration

    @classmethod
    def calibrated(
        cls,
        name: str,
        predictor: Predictor,
        weights: Array,
        outputs: Array,
        y: Array,
        masses: Array,
    ) -> Self:
        assert not isinstance(predictor.head, ClassHead)
        predictor = replace(predictor, head=predictor.head.tuned(outputs, y, masses))
        scores = predictor.raw(outputs[None]).scores(y)
        recalibration = Recalibration.fit(scores, masses, _TAIL_INDEX)
        return cls(name=name, predictor=predictor, weights=weights, recalibration=recalibration)

    @property
    def head(self) -> NumberHead:
        assert not isinstance(self.predictor.head, ClassHead)
        return self.predictor.head

    def of_outputs(self, outputs: Array) -> Quantiles:
        return self.predictor.calibrated(self.predictor.raw(outputs), self.recalibration)

    def disagreement(self, outputs: Array) -> Array:
        """The variance of the networks' own predictions."""
        centres, count = self.head.centres(outputs), len(outputs)
        return np.asarray(sum(np.square(centres - sum(centres) / count))) / max(count - 1, 1)

    def point(self, outputs: Array) -> Array:
        return self.head.mean_and_slopes(outputs, self.recalibration)[0][:, None]

    def slopes(self, outputs: Array, targets: Array) -> Array:
        return self.head.mean_and_slopes(outputs, self.recalibration)[1]

    @staticmethod
    def forecast(prediction: Quantiles, y: Array) -> Array:
        return np.column_stack([prediction.at(CRPS_LEVELS), prediction.mean])

    @staticmethod
    def loss(forecasts: Array, y: Array, weights: Array) -> Array:
        """CRPS^(2/3) × RMSE^(1/3). The CRPS alone would neglect a long tail."""
        scores = np.average(crps(forecasts[..., :-1], y), axis=1, weights=weights)
        squared = np.average(np.square(forecasts[..., -1] - y), axis=1, weights=weights)
        return scores ** (2 / 3) * squared ** (1 / 6)


@dataclass(frozen=True, kw_only=True)
class ClassComponent(Component[Array]):
    scaling: TemperatureScaling

    @classmethod
    def calibrated(
        cls,
        name: str,
        predictor: Predictor,
        weights: Array,
        outputs: Array,
        y: Array,
        masses: Array,
    ) -> Self:
        scaling = TemperatureScaling.fit(_pooled(outputs[None]), y, masses)
        return cls(name=name, predictor=predictor, weights=weights, scaling=scaling)

    def of_outputs(self, outputs: Array) -> Array:
        return np.exp(self.scaling(_pooled(outputs)))

    def disagreement(self, outputs: Array) -> Array:
        """The share of the entropy that is mutual information between class and network."""
        each, count = np.exp(self.scaling(outputs)), len(outputs)
        total, within = entr(sum(each) / count).sum(axis=1), sum(entr(each).sum(axis=2)) / count
        return ((total - within) / total.clip(1e-300)).clip(0, 1)

    def point(self, outputs: Array) -> Array:
        return np.exp(self.scaling(outputs))

    def slopes(self, outputs: Array, targets: Array) -> Array:
        probabilities = self.point(outputs)
        direction = np.eye(outputs.shape[1])[targets] - probabilities
        return self.scaling.factor * of_true_class(probabilities, targets)[:, None] * direction

    @staticmethod
    def forecast(prediction: Array, y: Array) -> Array:
        return of_true_class(prediction, y)[:, None]

    @staticmethod
    def loss(forecasts: Array, y: Array, weights: Array) -> Array:
        return np.average(log_loss(forecasts[..., 0]), axis=1, weights=weights)


def _pooled(outputs: Array) -> Array:
    """Logits from [fold, member, row, class].

    A fold's members are averaged as probabilities, and the calibration sees that. It cannot see
    how folds disagree, so they are averaged as logarithms, which makes them no less sure.
    """
    by_fold = [np.log(sum(np.exp(log_softmax(each, axis=-1))) + 1e-30) for each in outputs]
    return np.asarray(sum(by_fold)) / len(by_fold)
