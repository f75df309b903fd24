"""The predictive distribution, fitted on out-of-fold predictions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError

_LOG_DEGREES_OF_FREEDOM = math.log(1.5), math.log(100)  # the range that is searched
# How much narrower averaging the folds lets an interval be, if all its variance is epistemic. No
# row of a table is new to every fold, so this is measured on fresh synthetic rows, by
# benchmarks/averaging.py, and taken from the cautious end.
_AVERAGING_GAIN = 0.1


@dataclass(frozen=True)
class Moments:
    """An ensemble's mean and its two variances before calibration. Each is [row]."""

    mean: Array
    epistemic: Array  # the variance of the members' means
    aleatoric: Array  # the mean of the members' noise variances

    @classmethod
    def of(cls, outputs: Array) -> Self:
        """`outputs` are one fold's, [member, row, (mean, log variance)]."""
        means = outputs[..., 0].astype(float)
        noises = np.exp(outputs[..., 1].astype(float).clip(-30, 30))
        # Python's sum adds member by member. NumPy's changes its order with the number of rows.
        mean, count = sum(means) / len(means), len(means)
        epistemic = sum(np.square(means - mean)) / max(count - 1, 1)
        return cls(np.asarray(mean), np.asarray(epistemic), np.asarray(sum(noises) / count))

    @classmethod
    def average(cls, folds: list["Moments"]) -> Self:
        """The epistemic variance stays that within a fold, since that is what was calibrated."""
        return cls(
            mean=np.asarray(sum(fold.mean for fold in folds) / len(folds)),
            epistemic=np.asarray(sum(fold.epistemic for fold in folds) / len(folds)),
            aleatoric=np.asarray(sum(fold.aleatoric for fold in folds) / len(folds)),
        )


@dataclass(frozen=True)
class ConformalCalibration:
    """A factor on each of the two variances, a Student-t density, and the conformal scores."""

    epistemic_factor: float
    aleatoric_factor: float
    degrees_of_freedom: float
    scale: float  # of the Student-t, in predictive standard deviations
    scores: Array  # the absolute out-of-fold errors in those standard deviations, ascending

    @classmethod
    def fit(cls, moments: Moments, y: Array) -> Self:
        """The maximum a posteriori estimate. Its weak prior matters only with few rows."""
        errors = y - moments.mean

        def scales(epistemic: float, aleatoric: float) -> Array:
            return np.sqrt(epistemic * moments.epistemic + aleatoric * moments.aleatoric)

        def negative_log_posterior(logs: Array) -> float:
            epistemic, aleatoric, degrees = np.exp(logs)
            penalty = (logs[0] - logs[1]) ** 2 / 8 + (logs[2] - 2) ** 2 / 2
            log_likelihood = stats.t.logpdf(errors, degrees, scale=scales(epistemic, aleatoric))
            return (penalty - log_likelihood.sum()) / len(y)

        variances = moments.epistemic + moments.aleatoric
        guess = np.log(np.median(np.square(errors) / variances) + 1e-12)
        bounds = [(guess - 8, guess + 8)] * 2 + [_LOG_DEGREES_OF_FREEDOM]
        optimum = minimize(negative_log_posterior, [guess, guess, 2], bounds=bounds)
        epistemic, aleatoric, degrees = np.exp(optimum.x)
        scores = np.abs(errors) / scales(epistemic, aleatoric)
        # A Student-t's variance may be infinite, so the standard deviation is the observed one.
        observed_std = math.sqrt(np.square(scores).mean()) or 1.0
        return cls(
            epistemic_factor=epistemic * observed_std**2,
            aleatoric_factor=aleatoric * observed_std**2,
            degrees_of_freedom=degrees,
            scale=1 / observed_std,
            scores=np.sort(scores / observed_std),
        )

    def for_fold_average(self, moments: Moments) -> Self:
        """The calibration for the mean of all folds, which has less epistemic error than one."""
        epistemic, aleatoric = np.square(self.stds(moments))
        epistemic_share = float(np.mean(epistemic / (epistemic + aleatoric)))
        shrinkage = (1 - _AVERAGING_GAIN * epistemic_share) ** 2
        return replace(
            self,
            epistemic_factor=self.epistemic_factor * shrinkage,
            aleatoric_factor=self.aleatoric_factor * shrinkage,
        )

    def stds(self, moments: Moments) -> tuple[Array, Array]:
        """The epistemic and the aleatoric standard deviation."""
        return (
            np.sqrt(self.epistemic_factor * moments.epistemic),
            np.sqrt(self.aleatoric_factor * moments.aleatoric),
        )

    def log_density(self, errors: Array, std: Array) -> Array:
        return stats.t.logpdf(errors, self.degrees_of_freedom, scale=self.scale * std)


def conformal_quantile(scores: Array, level: float) -> float:
    """An interval's half width in standard deviations. `scores` must be ascending."""
    if not 0 < level < 1:
        raise InputError(f"The level is {level:g}; it must lie between 0 and 1, as 0.9 does.")
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    if rank > len(scores):
        rows_needed = math.ceil(round(level / (1 - level), 6))
        highest_level = math.floor(1000 * len(scores) / (len(scores) + 1)) / 1000
        raise InputError(
            f"Too few rows for the level {level:g}: it needs {rows_needed:,}, and the model was"
            f" calibrated on {len(scores):,}. Ask for at most {highest_level:g}."
        )
    return float(scores[max(rank, 1) - 1])
