"""The models that a search makes: mixtures of recipes, for a number or for a class."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import entr

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.errors import class_errors, number_errors
from bdl_assets.evaluation.probabilities import ClassCalibration
from bdl_assets.evaluation.quantiles import MixtureCalibration, Quantiles
from bdl_assets.nets.architecture import Network
from bdl_assets.tables.targets import Label, class_indices
from bdl_assets.tables.values import Cells
from bdl_assets.tabular.components import Component
from bdl_assets.tabular.model import Model, NewRows, NumberModel, Support
from bdl_assets.tabular.reference import Reference


@dataclass(frozen=True, kw_only=True)
class MixtureModel(Model):
    components: tuple[Component, ...]  # the main one first
    calibration: Any  # of `calibration_type`
    calibrated_on: Support
    reference: Reference

    calibration_type: ClassVar[Any]

    @property
    def main(self) -> tuple[Network, int]:
        first = self.components[0]
        return first.predictor.network, math.prod(first.weights.shape[:2])

    @property
    def support(self) -> Support:
        return self.calibrated_on

    @staticmethod
    @abstractmethod
    def mix(parts: Sequence[Any], shares: Sequence[float] | Array) -> Any:
        """The components' predictions as one, before its calibration."""

    @staticmethod
    @abstractmethod
    def errors_of(prediction: Any, y: Array, weights: Array) -> dict[str, float]: ...

    @abstractmethod
    def point_and_uncertainty(self, inputs: Array) -> tuple[Array, Array]:
        """The mean or the probabilities, [row, target], and the deviation or the entropy."""

    def _mixture(self, inputs: Array) -> tuple[Any, Array]:
        """The calibrated prediction, and the networks' disagreement."""
        parts, spreads = zip(*(each.predict(inputs) for each in self.components), strict=True)
        shares = [each.share for each in self.components]
        spread = sum(share * each for share, each in zip(shares, spreads, strict=True))
        return self.calibration(self.mix(parts, shares)), np.asarray(spread)


@dataclass(frozen=True, kw_only=True)
class QuantileMixture(MixtureModel, NumberModel):
    """The weighted mean of its components' quantiles, recalibrated."""

    input_range: Array  # [2, input]: the values that were seen, rounded outwards
    ceiling: float  # no prediction lies above it

    calibration_type = MixtureCalibration

    @staticmethod
    def mix(parts: Sequence[Quantiles], shares: Sequence[float] | Array) -> Quantiles:
        return Quantiles.average(parts, shares)

    @staticmethod
    def errors_of(prediction: Quantiles, y: Array, weights: Array) -> dict[str, float]:
        return number_errors(prediction, y, weights)

    def distribution(self, inputs: Array) -> Quantiles:
        return self._predict(inputs)[0]

    def point_and_uncertainty(self, inputs: Array) -> tuple[Array, Array]:
        distribution = self.distribution(inputs)
        return distribution.mean[:, None], distribution.std

    def summary(self, inputs: Array, y: Array | None, level: float | None) -> dict[str, Array]:
        distribution, epistemic_variance = self._predict(inputs)
        std = distribution.std
        columns = {"mean": distribution.mean, "std": std}
        if level is not None:
            columns["lower"], columns["upper"] = distribution.interval(level)
        columns["epistemic_std"] = epistemic = np.minimum(np.sqrt(epistemic_variance), std)
        columns["aleatoric_std"] = np.sqrt(np.square(std) - np.square(epistemic))
        return columns if y is None else columns | {"log_density": distribution.log_density(y)}

    def _predict(self, inputs: Array) -> tuple[Quantiles, Array]:
        """The distribution, and its epistemic variance.

        Beyond an input's range the networks level off and agree too well. So the prediction at the
        edge moves on by the lesser of two trends, if they agree: that just inside the edge, and
        that across the range. The greater of the two counts as a standard deviation.
        """
        low, high = self.input_range
        edge = inputs.clip(low, high)
        distribution, variance = self._mixture(edge)
        if (beyond := (np.abs(inputs - edge) > 0).any(axis=1)).any():
            edge, at_edge = edge[beyond], distribution[beyond]
            step = np.nan_to_num(inputs[beyond] - edge).clip(low - high, high - low)
            reach = (np.abs(step) / np.where(high > low, high - low, 1)).max(axis=1)
            near = at_edge.mean - self._mixture(edge - step)[0].mean
            across = edge - step / np.where(reach > 0, reach, 1)[:, None]
            far = reach * (at_edge.mean - self._mixture(across)[0].mean)
            variance[beyond] += np.maximum(np.square(near), np.square(far))
            move = np.median([near, far, np.zeros(len(far))], axis=0)
            distribution.values[beyond] = at_edge.moved(move, variance[beyond]).values
        return distribution.up_to(self.ceiling), variance


@dataclass(frozen=True, kw_only=True)
class ClassMixture(MixtureModel):
    """The weighted mean of its components' probabilities, recalibrated."""

    classes: tuple[Label, ...]

    calibration_type = ClassCalibration

    @staticmethod
    def mix(parts: Sequence[Array], shares: Sequence[float] | Array) -> Array:
        return np.asarray(sum(share * part for share, part in zip(shares, parts, strict=True)))

    @staticmethod
    def errors_of(prediction: Array, y: Array, weights: Array) -> dict[str, float]:
        return class_errors(prediction, y, weights)

    def read_target(self, cells: Cells, name: str) -> Array:
        return class_indices(cells, name, self.classes)

    def point_and_uncertainty(self, inputs: Array) -> tuple[Array, Array]:
        probabilities = self._mixture(inputs)[0]
        return probabilities, entr(probabilities).sum(axis=1)

    def probabilities(self, rows: NewRows) -> Array:
        return np.concatenate([self._mixture(rows.inputs[part])[0] for part in rows.parts()])

    def sets(self, probabilities: Array, level: float) -> Array:
        self.support.check(level)
        return self.calibration.sets(probabilities, level)

    def predict(self, rows: NewRows, level: float) -> pd.DataFrame:
        self.support.check(level)
        parts = zip(*(self._mixture(rows.inputs[part]) for part in rows.parts()), strict=True)
        probabilities, epistemic_share = map(np.concatenate, parts)
        entropy, labels = entr(probabilities).sum(axis=1), np.array(self.classes, object)
        epistemic = epistemic_share * entropy
        names = np.array([str(label).replace("|", r"\|") for label in labels], object)
        columns = {
            "class": labels[probabilities.argmax(axis=1)],
            **{f"p_{label}": each for label, each in zip(labels, probabilities.T, strict=True)},
            "set": ["|".join(names[row]) for row in self.sets(probabilities, level)],
            "epistemic": epistemic,
            "aleatoric": entropy - epistemic,
            "extrapolating": rows.extrapolating,
        }
        return pd.DataFrame(columns).infer_objects()
