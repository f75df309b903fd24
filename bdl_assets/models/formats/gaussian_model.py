"""The model of format 1: an ensemble of one architecture, with symmetric intervals.

None is made any more, but a stored one must go on predicting what it did.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `stats` only when it is used

from bdl_assets.core.arrays import Array
from bdl_assets.models.model import Model
from bdl_assets.models.predict.networks import network_outputs
from bdl_assets.models.predict.quantiles import Quantiles, sample_quantiles
from bdl_assets.nets.architecture import Network


@dataclass(frozen=True)
class ConformalCalibration:
    """It is for the standardised target."""

    spread: float  # a factor on the epistemic variance
    noise: float  # and one on the aleatoric variance
    tails: float  # the degrees of freedom of a Student-t density
    scale: float  # of that density, in predictive standard deviations
    scores: Array  # the absolute out-of-fold errors in those standard deviations, ascending


@dataclass(frozen=True, kw_only=True)
class _Symmetric(Quantiles):
    """Its quantiles have the shape of the conformal scores, with either sign."""

    centre: Array
    deviation: Array
    calibration: ConformalCalibration

    @property
    def mean(self) -> Array:
        return self.centre

    @property
    def std(self) -> Array:
        return self.deviation

    def interval(self, level: float) -> Array:
        scores = self.calibration.scores
        rank = np.clip(math.ceil(round((len(scores) + 1) * level, 9)), 1, len(scores))
        return self.centre + np.outer([-1, 1], scores[rank - 1] * self.deviation)

    def log_density(self, y: Array) -> Array:
        scale = self.calibration.scale * self.deviation
        return scipy.stats.t.logpdf(y - self.centre, self.calibration.tails, scale=scale)


@dataclass(frozen=True, kw_only=True)
class GaussianModel(Model):
    network: Network
    weights: Array  # [fold, member, parameter]
    y_mean: float
    y_std: float

    @property
    def main(self) -> tuple[Network, int]:
        return self.network, math.prod(self.weights.shape[:2])

    def forecast(self, inputs: Array, *, apportion: bool = True) -> tuple[Quantiles, Array]:
        x, calibration = self.encoding.standardised(inputs), self.calibration
        moments = sum(self._moments(weights, x) for weights in self.weights)
        mean, spread, noise = np.asarray(moments) / len(self.weights)
        epistemic = self.y_std**2 * calibration.spread * spread
        std = np.sqrt(epistemic + self.y_std**2 * calibration.noise * noise)
        mean, scores = self.y_std * mean + self.y_mean, calibration.scores
        shape = sample_quantiles(np.r_[-scores, scores], np.full(2 * len(scores), 0.5))
        values = mean[:, None] + std[:, None] * shape
        return _Symmetric(values, centre=mean, deviation=std, calibration=calibration), epistemic

    def _moments(self, weights: Array, x: Array) -> Array:
        """One fold's mean, the variance of its members' means, and their mean noise variance."""
        by_member = network_outputs(self.network, weights, x)
        means, noises = by_member[..., 0], np.exp(by_member[..., 1].clip(-30, 30))
        # Python's sum adds member by member. NumPy's changes its order with the number of rows.
        mean, count = sum(means) / len(means), len(means)
        spread = sum(np.square(means - mean)) / max(count - 1, 1)
        return np.stack([mean, spread, sum(noises) / count])
