"""The model of format 1: an ensemble of one architecture, with symmetric intervals.

None is made any more, but a stored one must go on predicting exactly what it did.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.quantiles import Quantiles, sample_quantiles
from bdl_assets.inference.members import outputs
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.choice import cpu_engine
from bdl_assets.tabular.model import NumberModel, Support


@dataclass(frozen=True)
class ConformalCalibration:
    """A factor on each of the two variances, a Student-t density, and the conformal scores."""

    epistemic_factor: float
    aleatoric_factor: float
    degrees_of_freedom: float
    scale: float  # of the Student-t, in predictive standard deviations
    scores: Array  # the absolute out-of-fold errors in those standard deviations, ascending


@dataclass(frozen=True)
class GaussianModel(NumberModel):
    """Old pickles name these fields, so they keep their names."""

    network: Network
    weights: Array  # [fold, member, parameter]
    y_mean: float
    y_std: float
    calibration: ConformalCalibration  # for the standardised target

    @property
    def main(self) -> tuple[Network, int]:
        return self.network, math.prod(self.weights.shape[:2])

    @property
    def support(self) -> Support:
        return Support(len(self.calibration.scores))

    def distribution(self, inputs: Array) -> Quantiles:
        """Its shape is that of the conformal scores, with either sign."""
        columns, scores = self.summary(inputs, None, None), self.calibration.scores
        shape = sample_quantiles(np.r_[-scores, scores], np.full(2 * len(scores), 0.5))
        return Quantiles(columns["mean"][:, None] + columns["std"][:, None] * shape)

    def summary(self, inputs: Array, y: Array | None, level: float | None) -> dict[str, Array]:
        x, calibration = self.encoding.standardised(inputs), self.calibration
        moments = sum(self._moments(weights, x) for weights in self.weights)
        mean, spread, noise = np.asarray(moments) / len(self.weights)
        epistemic = self.y_std * np.sqrt(calibration.epistemic_factor * spread)
        aleatoric = self.y_std * np.sqrt(calibration.aleatoric_factor * noise)
        mean, std = self.y_std * mean + self.y_mean, np.hypot(epistemic, aleatoric)
        columns = {"mean": mean, "std": std}
        if level is not None:
            rank = math.ceil(round((len(calibration.scores) + 1) * level, 9))
            half_width = float(calibration.scores[max(rank, 1) - 1]) * std
            columns |= {"lower": mean - half_width, "upper": mean + half_width}
        columns |= {"epistemic_std": epistemic, "aleatoric_std": aleatoric}
        if y is not None:
            degrees, scale = calibration.degrees_of_freedom, calibration.scale * std
            columns["log_density"] = stats.t.logpdf(y - mean, degrees, scale=scale)
        return columns

    def _moments(self, weights: Array, x: Array) -> Array:
        """One fold's mean, the variance of its members' means, and their mean noise variance."""
        by_member = outputs(self.network, weights[None], x[None], cpu_engine())[0].astype(float)
        means, noises = by_member[..., 0], np.exp(by_member[..., 1].clip(-30, 30))
        # Python's sum adds member by member. NumPy's changes its order with the number of rows.
        mean, count = sum(means) / len(means), len(means)
        spread = sum(np.square(means - mean)) / max(count - 1, 1)
        return np.stack([mean, spread, sum(noises) / count])
