"""Heads: what a table's networks are trained to output, and the distribution that this gives.

Each turns one fold's outputs into parameters, and parameters into quantiles. Where a fold's members
disagree, the distribution widens, and the calibration sees that. It cannot see how folds disagree,
so their parameters are averaged as logarithms, which widens nothing. Models save the heads' fields.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy.special import expit, ndtr, ndtri

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.probabilities import softmax, total
from bdl_assets.models.predict.quantiles import (
    KNOTS,
    LEVELS,
    Quantiles,
    Recalibration,
    sample_quantiles,
)
from bdl_assets.nets.likelihood import Categorical, Histogram, InputDependentGaussian, Likelihood
from bdl_assets.tables.disclosure import smoothed
from bdl_assets.tables.outliers import far_values

HeadName = Literal["gaussian", "log_gaussian", "histogram", "classes", "rate"]

_SHIFTS = (0, 0.03, 0.1, 0.3, 1, 3, 10)  # that are tried before the logarithm, in medians
LOG_VARIANCES = (-25, 3)  # of the standardised target
_NORMAL_UP_TO = 4.0  # in logits. The tails beyond are exponential, as real errors' tend to be
_DEGREES = 4  # of freedom, so that no single error decides the corrections
_QUADRATURE = (np.arange(12) + 0.5) / 12
_BINS = 32
_SOFTENING = 1.0  # the deviation of the Gaussian that spreads a label, in bins
_RANK_STEPS = 32 * _BINS  # labels are looked up at this resolution


def _error_shape() -> Array:
    inner = KNOTS.clip(-_NORMAL_UP_TO, _NORMAL_UP_TO)
    levels = expit(inner)
    z = ndtri(levels)
    return z + (KNOTS - inner) * levels * (1 - levels) / _normal_density(z)


def _normal_density(z: Array) -> Array:
    return np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi)


ERROR_SHAPE = _error_shape()
# The bins' edges, as ranks from 0 to 1. The outer bins are narrow, since the mean depends on them.
_EVEN = np.linspace(0, 1, _BINS + 1)
BIN_EDGES = 0.2 * _EVEN + 0.4 * (1 - np.cos(np.pi * _EVEN))
_WIDTHS = np.diff(BIN_EDGES)


@dataclass(frozen=True, kw_only=True)
class GaussianHead:
    """A mean and a variance of the target, or of its logarithm."""

    mean: float  # of the transformed target
    std: float
    shift: float | None  # the target becomes log(y + shift), unless this is None
    largest: float  # beyond this target, the logarithm goes on as a straight line
    # The variance is the members' mean noise, plus these two corrections. A network that has
    # overfitted predicts too little noise, and by far too little for some rows.
    spread_factor: float = 1.0  # on the variance of the members' means
    least_variance: float = 0.0
    # A centre, a scale and the least target. The target then becomes asinh((y − centre) / scale),
    # which keeps a cluster of far targets from drowning the differences among the others.
    knee: tuple[float, float, float] | None = None

    @classmethod
    def learn(cls, y: Array, shift: float | None = None) -> Self:
        transformed = y if shift is None else np.log(y + shift)
        mean, std = float(transformed.mean()), float(transformed.std())
        return cls(mean=mean, std=std or 1.0, shift=shift, largest=float(smoothed(y)[-1]))

    @classmethod
    def compressing(cls, y: Array, may_take_logarithm: bool = True) -> Self:
        """The head that takes in a long tail, if the target has one."""
        shift = log_shift(y) if may_take_logarithm else None
        transformed = y if shift is None else np.log(y + shift)
        if not (far := far_values(transformed)).any():
            return cls.learn(y, shift)
        near = smoothed(y[~far])
        knee = float(np.median(near)), 3 * float(near.std()) or 1.0, float(smoothed(y)[0])
        z = np.arcsinh((y - knee[0]) / knee[1])
        return replace(cls.learn(y), mean=float(z.mean()), std=float(z.std()), knee=knee)

    @property
    def likelihood(self) -> Likelihood:
        return InputDependentGaussian()

    @property
    def description(self) -> str:
        return "a mean and a variance of the target" + (
            "" if self.shift is None else "'s logarithm"
        )

    def targets(self, y: Array) -> Array:
        transformed = y if self.shift is None else np.log(y + self.shift)
        if self.knee:
            transformed = np.arcsinh((y - self.knee[0]) / self.knee[1])
        return ((transformed - self.mean) / self.std).astype(np.float32)

    def parameters(self, outputs: Array) -> Array:
        """From [member, ..., row, output] to each row's mean and log variance."""
        mean, spread, noise = _moments(outputs)
        variance = noise + self.spread_factor * spread + self.least_variance
        return np.stack([mean, np.log(variance)], axis=-1)

    def tuned(self, outputs: Array, y: Array, weights: Array) -> Self:
        """The corrections under which these held-out errors are likeliest, as a Student-t's."""
        mean, spread, noise = _moments(outputs)
        squared = np.square(self.targets(y) - mean)
        typical = np.median(noise)

        def loss(logs: Array) -> float:
            scale, spread_factor, least = np.exp(logs)
            variance = scale * (noise + spread_factor * spread + least * typical)
            losses = np.log(variance) + (_DEGREES + 1) * np.log1p(squared / variance / _DEGREES)
            prior = (logs[1] ** 2 + (logs[2] + 2) ** 2) / 4  # it matters only with few rows
            return np.average(losses, weights=weights) + prior / len(y)

        guess = np.log(np.median(squared / (noise + spread)) + 1e-12)
        bounds = [(guess - 12, guess + 3), (-3, 8), (-8, 12)]
        _, spread_factor, least = np.exp(
            scipy.optimize.minimize(loss, [guess, 0, -2], bounds=bounds).x
        )
        return replace(self, spread_factor=spread_factor, least_variance=least * typical)

    def quantiles(self, parameters: Array) -> Array:
        z = np.multiply.outer(ERROR_SHAPE, np.exp(parameters[:, 1] / 2))
        z += parameters[:, 0].copy()
        return self._restored(z).T

    def centres(self, outputs: Array) -> Array:
        """Each member's own prediction, [member, row]."""
        return self._restored(outputs[..., 0])

    def mean_and_slopes(self, outputs: Array, recalibration: Recalibration) -> tuple[Array, Array]:
        """One network's mean by a coarse quadrature, and its gradient in outputs [row, output]."""
        if self.shift is None and not self.knee:  # the errors' own mean is near 0
            return self._restored(outputs[:, 0]), np.broadcast_to([self.std, 0], outputs.shape)
        noise = np.exp(outputs[:, 1:].clip(*LOG_VARIANCES))
        variance = noise + self.least_variance
        shape = recalibration(Quantiles(ERROR_SHAPE[None])).at(_QUADRATURE)
        errors = np.sqrt(variance) * shape
        values = self._restored(outputs[:, :1] + errors)
        slopes = (self._restored(outputs[:, :1] + errors + 1e-6) - values) / 1e-6
        by_output = [slopes.mean(axis=1), (slopes * errors * noise / variance).mean(axis=1) / 2]
        return values.mean(axis=1), np.column_stack(by_output)

    def _restored(self, z: Array) -> Array:
        transformed = self.std * z
        transformed += self.mean
        # A trend may run past the largest target, but it may not explode.
        if self.knee:
            centre, scale, least = self.knee
            inside = transformed.clip(
                *np.arcsinh((np.array([least, self.largest]) - centre) / scale)
            )
            return centre + scale * (np.sinh(inside) + np.cosh(inside) * (transformed - inside))
        if self.shift is None:
            return transformed
        inside = transformed.clip(-np.inf, np.log(self.largest + self.shift))
        transformed += 1
        transformed -= inside
        transformed *= np.exp(inside, out=inside)
        transformed -= self.shift
        return transformed


def _moments(outputs: Array) -> tuple[Array, Array, Array]:
    """The mean of the members' means, their variance, and the mean of their noise variances."""
    means, noises = outputs[..., 0], np.exp(outputs[..., 1].clip(*LOG_VARIANCES))
    # Python's sum adds member by member. NumPy's changes its order with the number of rows.
    mean, count = np.asarray(sum(means)) / len(means), len(means)
    return mean, np.asarray(sum(np.square(means - mean))) / count, np.asarray(sum(noises)) / count


@dataclass(frozen=True)
class HistogramHead:
    """Probabilities of bins of the target's rank. It learns skew, bounds, lumps and modes."""

    marginal: Array  # [knot]: the quantiles of all targets

    description = "a histogram of the target"

    @classmethod
    def learn(cls, y: Array) -> Self:
        return cls(sample_quantiles(smoothed(y), np.ones(len(y))))

    @property
    def likelihood(self) -> Likelihood:
        return Histogram(_BINS)

    def targets(self, y: Array) -> Array:
        """Soft labels, [row, bin]. A tied target is spread over all the ranks that it shares."""
        start, stop = (np.searchsorted(self.marginal, y, side) for side in ("left", "right"))
        rank, tied = expit(np.interp(y, self.marginal, KNOTS)), stop > start
        ends = [np.where(tied, LEVELS.take(at, mode="clip"), rank) for at in (start, stop - 1)]
        first, last = (np.rint(np.interp(end, BIN_EDGES, _EVEN) * _RANK_STEPS) for end in ends)
        codes, label_of_row = np.unique(first * (_RANK_STEPS + 1) + last, return_inverse=True)
        first, last = np.divmod(codes, _RANK_STEPS + 1)
        ranks = np.linspace(first, last, 2 * _BINS)[..., None] / _RANK_STEPS
        below = ndtr((_EVEN[1:-1] - ranks) * _BINS / _SOFTENING).mean(axis=0)
        return np.diff(below, prepend=0, append=1).astype(np.float32)[label_of_row]

    def parameters(self, outputs: Array) -> Array:
        """From [member, ..., row, bin] to each row's log probabilities."""
        probabilities = softmax(outputs.astype(np.float32))  # the networks' own precision
        return np.log(sum(probabilities) / len(outputs) + 1e-12, dtype=float)

    def tuned(self, outputs: Array, y: Array, weights: Array) -> Self:
        return self

    def quantiles(self, parameters: Array) -> Array:
        rows = len(parameters)
        cumulative = np.zeros((rows, _BINS + 1))
        np.exp(parameters).cumsum(axis=1, out=cumulative[:, 1:])
        cumulative[:, 1:] /= cumulative[:, -1:].copy()
        # A bin holds the levels between its edges.
        levels_held = np.diff(np.searchsorted(LEVELS, cumulative)).ravel()
        starts, slopes = cumulative[:, :-1], _WIDTHS / np.diff(cumulative).clip(1e-300)
        ranks = LEVELS - starts.repeat(levels_held).reshape(rows, len(LEVELS))
        ranks *= slopes.repeat(levels_held).reshape(ranks.shape)
        ranks += np.tile(BIN_EDGES[:-1], rows).repeat(levels_held).reshape(ranks.shape)
        ranks.clip(1e-12, 1 - 1e-12, out=ranks)
        return np.asfortranarray(np.interp(np.log(ranks / (1 - ranks)), KNOTS, self.marginal))

    def centres(self, outputs: Array) -> Array:
        """Each member's own prediction, [member, row]."""
        return total(softmax(outputs) * self.middles)

    def mean_and_slopes(self, outputs: Array, recalibration: Recalibration) -> tuple[Array, Array]:
        """One network's uncalibrated mean, and its gradient in outputs [row, bin]."""
        probabilities = softmax(outputs)
        mean = probabilities @ self.middles
        return mean, probabilities * (self.middles - mean[:, None])

    @cached_property
    def middles(self) -> Array:
        return Quantiles(self.marginal[None]).at((BIN_EDGES[:-1] + BIN_EDGES[1:]) / 2)[0]


@dataclass(frozen=True)
class ClassHead:
    """A logit for each class."""

    classes: int

    description = "a probability for each class"

    @property
    def likelihood(self) -> Likelihood:
        return Categorical(self.classes)

    def targets(self, y: Array) -> Array:
        return y


@dataclass(frozen=True)
class RateHead:
    """Two logits, whose difference is the logarithm of a rate. The exposure follows them.

    The labels are the expected and the observed amount. Their cross-entropy is least at the true
    rate, as a Poisson loss is, but no row can pull without bound.
    """

    rate: float  # at logits of 0
    unit: float  # the labels' mean total

    description = "a rate, which the exposure multiplies"

    @classmethod
    def learn(cls, y: Array, exposure: Array) -> Self:
        return cls(float(y.sum() / exposure.sum()), 2 * float(y.mean()))

    @property
    def likelihood(self) -> Likelihood:
        return Histogram(2)

    def targets(self, y: Array) -> Array:
        """From [row, (target, exposure)]."""
        return (np.column_stack([self.rate * y[:, 1], y[:, 0]]) / self.unit).astype(np.float32)

    def centres(self, outputs: Array) -> Array:
        """Each member's own mean, [member, row]."""
        return self._rates(outputs) * outputs[..., 2]

    def mean_and_slopes(self, outputs: Array, calibration: None) -> tuple[Array, Array]:
        mean = self.centres(outputs)
        return mean, np.column_stack([-mean, mean, self._rates(outputs)])

    def _rates(self, outputs: Array) -> Array:
        return self.rate * np.exp((outputs[..., 1] - outputs[..., 0]).clip(-20, 10))


Head = GaussianHead | HistogramHead | ClassHead | RateHead


def log_shift(y: Array) -> float | None:
    """The shift whose logarithm is the least skewed, or None if the target itself is less so."""
    if y.min() < 0 or not np.ptp(y):
        return None
    typical = float(f"{np.median(y[y > 0]):.1g}")  # rounded, since the median is some row's own
    shifts = [s * typical for s in _SHIFTS if s or y.min() > 0]
    best = min(shifts, key=lambda shift: _skewness(np.log(y + shift)))
    return best if _skewness(np.log(y + best)) < _skewness(y) else None


def _skewness(values: Array) -> float:
    std = values.std()
    return float(abs((((values - values.mean()) / std) ** 3).mean())) if std else np.inf
