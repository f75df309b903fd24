"""The predictive distribution, fitted on out-of-fold predictions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError

_TAILS = math.log(1.5), math.log(100)  # degrees of freedom
# How much narrower averaging the folds lets an interval be, if all its variance is epistemic. No
# row of a table is new to every fold, so this is measured on fresh synthetic rows, by
# benchmarks/averaging.py, and taken from the cautious end.
_SHED = 0.1


@dataclass(frozen=True)
class Moments:
    """An ensemble's mean, the variance between its members, and their mean noise; each [row]."""

    mean: Array
    spread: Array
    noise: Array

    @classmethod
    def of(cls, outputs: Array) -> Self:
        """From one fold's [member, row, (mean, log variance)]."""
        # Member by member: NumPy's own sums change their order with the number of rows.
        means, noises = (
            outputs[..., 0].astype(float),
            np.exp(outputs[..., 1].astype(float).clip(-30, 30)),
        )
        mean, count = sum(means) / len(means), len(means)
        spread = sum(np.square(means - mean)) / max(count - 1, 1)
        return cls(*map(np.asarray, (mean, spread, sum(noises) / count)))

    @classmethod
    def over_folds(cls, folds: list["Moments"]) -> Self:
        """The spread is that within a fold, since that is what was calibrated."""
        names = ("mean", "spread", "noise")
        return cls(*(np.asarray(sum(getattr(own, n) for own in folds) / len(folds)) for n in names))


@dataclass(frozen=True)
class Calibration:
    """The variance is `spread` × the members' spread + `noise` × their noise."""

    spread: float
    noise: float
    tails: float  # the degrees of freedom of the density, a Student-t
    scale: float  # and its scale, in standard deviations
    scores: Array  # the out-of-fold errors in standard deviations, ascending

    @classmethod
    def learn(cls, moments: Moments, y: Array) -> Self:
        """The two factors and the tails by maximum likelihood, under a weak prior for few rows."""
        errors = y - moments.mean

        def surprise(logs: Array) -> float:
            spread, noise, tails = np.exp(logs)
            scale = np.sqrt(spread * moments.spread + noise * moments.noise)
            prior = (logs[0] - logs[1]) ** 2 / 8 + (logs[2] - 2) ** 2 / 2
            return (prior - stats.t.logpdf(errors, tails, scale=scale).sum()) / len(y)

        guess = np.log(np.median(np.square(errors) / (moments.spread + moments.noise)) + 1e-12)
        bounds = [(guess - 8, guess + 8)] * 2 + [_TAILS]
        spread, noise, tails = np.exp(minimize(surprise, [guess, guess, 2], bounds=bounds).x)
        scores = np.abs(errors) / np.sqrt(spread * moments.spread + noise * moments.noise)
        # A heavy tail's own variance may be infinite, so the deviation is the one that was seen.
        seen = math.sqrt(np.square(scores).mean()) or 1.0
        return cls(spread * seen**2, noise * seen**2, tails, 1 / seen, np.sort(scores / seen))

    def averaged(self, moments: Moments) -> Self:
        """For the mean of all folds, which sheds some of a single fold's own uncertainty."""
        epistemic, aleatoric = np.square(self.stds(moments))
        left = (1 - _SHED * float(np.mean(epistemic / (epistemic + aleatoric)))) ** 2
        return replace(self, spread=self.spread * left, noise=self.noise * left)

    def stds(self, moments: Moments) -> tuple[Array, Array]:
        """The epistemic and the aleatoric standard deviation."""
        return np.sqrt(self.spread * moments.spread), np.sqrt(self.noise * moments.noise)

    def log_density(self, errors: Array, std: Array) -> Array:
        return stats.t.logpdf(errors, self.tails, scale=self.scale * std)


def reach(scores: Array, level: float) -> float:
    """The conformal quantile of ascending scores: an interval's half width in deviations."""
    if not 0 < level < 1:
        raise InputError(f"The level is {level:g}; it must lie between 0 and 1, as 0.9 does.")
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    if rank > len(scores):
        raise InputError(
            f"Too few rows for the level {level:g}: it needs"
            f" {math.ceil(round(level / (1 - level), 6)):,},"
            f" and the model was calibrated on {len(scores):,}. Ask for at most"
            f" {math.floor(1000 * len(scores) / (len(scores) + 1)) / 1000:g}."
        )
    return float(scores[max(rank, 1) - 1])
