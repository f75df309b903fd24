"""Likelihoods: how many outputs a network has, what they mean, and which loss trains them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from bdl_assets.core.arrays import Array, library_of, log_sum_exp
from bdl_assets.core.identity import Streams
from bdl_assets.nets.loss import Loss

_MAX_LOG_VARIANCE = 30


@dataclass(frozen=True)
class Predictive:
    """Draws from a posterior. Each is one function, and fewer draws are a prefix of more."""

    draws: Array  # means [fit, draw, point], or a classifier's logits [fit, draw, point, class]
    noise: Array  # each draw's noise variance; broadcasts to `draws`


class Likelihood(ABC):
    """The distribution of a target, given a network's outputs."""

    loss: ClassVar[Loss]
    classifies: ClassVar[bool] = False  # the target is a class index, not a real number
    constant_noise: ClassVar[bool] = False  # the method estimates one noise variance for all rows
    beta: float = 0.0  # of the β-NLL loss; see `Recipe.beta`

    @property
    @abstractmethod
    def outputs(self) -> int:
        """The number of outputs that the network must have."""

    @property
    @abstractmethod
    def prediction_outputs(self) -> int:
        """How many of the first outputs are the prediction. The others describe the noise."""

    @abstractmethod
    def targets(self, y: Array) -> Array:
        """Encode y for the loss: [..., row] -> [..., row, target]."""

    @abstractmethod
    def predictive(self, outputs: Array, noise_variance: Array) -> Predictive:
        """Interpret outputs [fit, draw, point, output]. Only constant noise uses the variance."""

    @abstractmethod
    def sample(self, outputs: Array, noise_variance: Array, random: Streams) -> Array:
        """Draw a y for each output vector: [fit, draw, point, output] -> [fit, draw, point]."""

    @abstractmethod
    def log_normaliser(self, rows: int, precision: Array) -> Array:
        """The negative log likelihood of `rows` targets, less precision × their summed loss."""

    @abstractmethod
    def ascent_direction(self, outputs: Array, targets: Array) -> Array:
        """The direction in the outputs that worsens the prediction, for adversarial training."""


class Gaussian(Likelihood):
    """A real target, whose mean is the first output."""

    @property
    def prediction_outputs(self) -> int:
        return 1

    def targets(self, y: Array) -> Array:
        return y[..., None]

    def sample(self, outputs: Array, noise_variance: Array, random: Streams) -> Array:
        predictive = self.predictive(outputs, noise_variance)
        return predictive.draws + np.sqrt(predictive.noise) * random.normal(*outputs.shape[1:3])

    def log_normaliser(self, rows: int, precision: Array) -> Array:
        return rows / 2 * np.log(2 * math.pi / precision)

    def ascent_direction(self, outputs: Array, targets: Array) -> Array:
        direction = library_of(outputs).zeros_like(outputs)
        direction[..., :1] = outputs[..., :1] - targets
        return direction


@dataclass(frozen=True)
class ConstantGaussian(Gaussian):
    """Homoscedastic noise. The only output is the mean."""

    loss = "squared"
    constant_noise = True

    @property
    def outputs(self) -> int:
        return 1

    def predictive(self, outputs: Array, noise_variance: Array) -> Predictive:
        return Predictive(outputs[..., 0], noise_variance)


@dataclass(frozen=True)
class InputDependentGaussian(Gaussian):
    """Heteroscedastic noise. The outputs are the mean and the log variance."""

    loss = "gaussian"
    # At 0, a network explains a poorly fitted region as noise and stops learning it. At 1, the mean
    # learns as it would by least squares.
    beta: float = 0.5

    @property
    def outputs(self) -> int:
        return 2

    def predictive(self, outputs: Array, noise_variance: Array) -> Predictive:
        log_variance = np.clip(outputs[..., 1], -_MAX_LOG_VARIANCE, _MAX_LOG_VARIANCE)
        return Predictive(outputs[..., 0], np.exp(log_variance))


@dataclass(frozen=True)
class Categorical(Likelihood):
    """The target is a class index, and the outputs are one logit for each class."""

    classes: int

    loss = "categorical"
    classifies = True

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def prediction_outputs(self) -> int:
        return self.classes

    def targets(self, y: Array) -> Array:
        return np.eye(self.classes, dtype=np.float32)[y]

    def predictive(self, outputs: Array, noise_variance: Array) -> Predictive:
        return Predictive(outputs, np.zeros(1))

    def sample(self, outputs: Array, noise_variance: Array, random: Streams) -> Array:
        cumulative = softmax(outputs, axis=-1).cumsum(axis=-1)[..., :-1]
        return (cumulative < random.uniform(*outputs.shape[1:3], 1)).sum(axis=-1)

    def log_normaliser(self, rows: int, precision: Array) -> Array:
        return np.zeros_like(precision)

    def ascent_direction(self, outputs: Array, targets: Array) -> Array:
        # The loss's gradient points the same way, but underflows at a confident prediction.
        xp = library_of(outputs)
        wrong = xp.where(targets > 0, -math.inf, outputs)
        return xp.exp(wrong - log_sum_exp(wrong, axis=-1)) - targets


@dataclass(frozen=True)
class Histogram(Categorical):
    """The classes are bins of a real target, whose labels are given as probabilities."""

    def targets(self, y: Array) -> Array:
        return y
