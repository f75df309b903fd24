"""Predictive distributions of any shape, held as quantile functions, and their recalibration.

A quantile function is given at `KNOTS`, and is linear between them in the logit of the level.
Its tails are therefore exponential, and a flat stretch is a lump of probability at one value.
Every result for a row is computed from that row alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, exprel, log_expit, logit

from bdl_assets.core.arrays import Array

# Logits of levels: two points apart near the median, and out to one in ten million. Saved models
# hold values at these knots, so changing them needs a new model format.
KNOTS = np.sinh(np.arange(-40, 41) * np.arcsinh(16) / 40)
LEVELS = expit(KNOTS)
CRPS_LEVELS = np.arange(1, 20) / 20
# A recalibration follows the data at these levels, and is straight between them.
_ANCHORS = logit([0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995, 0.999])
_LEAST_STRETCH = 0.4  # in logits; a shorter one at the end would rest on a single row
_TAIL_STRETCH = 2.5  # a tail goes on with the slope of this many logits
_NEXT_ROW = 0.7  # the logits between the farthest value and the next
_MAX_STEEPENING = 3  # of a tail, by the farthest value alone
_POOLED_ROWS = 2000
TAIL_KNOT = int(np.searchsorted(LEVELS, 0.95))  # the mean is calibrated by the tail beyond it
_TAIL_MATTERS = 0.05  # from this ratio of a tail's part in the mean to the mean absolute error


def _moment_weights() -> tuple[Array, Array, Array]:
    """Integrals over the level of each knot's hat function, its square, and neighbours' product."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    right, widths = (nodes + 1) / 2, np.diff(KNOTS)[:, None]
    levels = expit(KNOTS[:-1, None] + widths * right)
    mass = levels * (1 - levels) * widths * weights
    mass /= mass.sum()

    def by_knot(power: int) -> Array:
        return np.r_[mass @ (1 - right) ** power, 0] + np.r_[0, mass @ right**power]

    return by_knot(1), by_knot(2), mass @ (right * (1 - right))


MEAN_WEIGHTS, SQUARE_WEIGHTS, PRODUCT_WEIGHTS = _moment_weights()
KNOT_MASSES = np.diff(LEVELS) / np.ptp(LEVELS)  # between neighbouring knots


@dataclass(frozen=True)
class Quantiles:
    """A distribution for each row."""

    values: Array  # [row, knot], ascending along the knots. Fortran's order is the faster one
    floor: float = -np.inf  # no quantile lies below it

    @classmethod
    def of(cls, values: Array, floor: float) -> Self:
        """What would lie below the floor becomes a lump at it."""
        values = values.clip(floor, np.inf)
        if (descends := (values[:, 1:] < values[:, :-1]).any(axis=1)).any():
            values[descends] = np.maximum.accumulate(values[descends], axis=1)
        return cls(values, floor)

    @classmethod
    def average(cls, parts: Sequence[Self], shares: Sequence[float] | Array) -> Self:
        """The weighted mean of the quantiles. Where all parts agree, it has no rounding error."""
        first, total = parts[0].values, np.zeros_like(parts[0].values)
        for part, share in zip(parts[1:], shares[1:], strict=True):
            step = part.values - first
            step *= share
            total += step
        total += first
        return cls.of(total, parts[0].floor)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, values=self.values[rows])

    def __setitem__(self, rows: Array, others: "Quantiles") -> None:
        self.values[rows] = others.values

    def moved(self, shifts: Array, variances: Array) -> "Quantiles":
        """Shifted, and with about so much more variance in a logistic distribution's shape."""
        growth = np.sqrt(np.square(std := self.std) + variances) - std
        shifted = np.where(self.values > self.floor, self.values + shifts[:, None], self.floor)
        wider = Quantiles.of(shifted + growth[:, None] * KNOTS * 3**0.5 / np.pi, self.floor)
        if self.floor == -np.inf:
            return wider
        # The floor cuts off only the lower side of the widening, which must not raise the mean.
        wanted, found = (
            each.mean - self.floor for each in (Quantiles.of(shifted, self.floor), wider)
        )
        factors = (wanted / np.where(found > 0, found, 1)).clip(0, 1)
        return Quantiles(self.floor + factors[:, None] * (wider.values - self.floor), self.floor)

    def up_to(self, ceiling: float) -> "Quantiles":
        return Quantiles(self.values.clip(-np.inf, ceiling), self.floor)

    @property
    def mean(self) -> Array:
        return (np.ascontiguousarray(self.values) * MEAN_WEIGHTS).sum(axis=1)

    @property
    def std(self) -> Array:
        centred = np.ascontiguousarray(self.values) - self.mean[:, None]
        products = (centred[:, :-1] * centred[:, 1:] * PRODUCT_WEIGHTS).sum(axis=1)
        return np.sqrt((np.square(centred) * SQUARE_WEIGHTS).sum(axis=1) + 2 * products)

    def at(self, levels: Array) -> Array:
        """The quantiles, [row, level], at levels [level] or [row, level]."""
        return self.at_logits(logit(levels))

    def interval(self, level: float) -> Array:
        """The lower and the upper end, [2, row], with equal probability beyond each."""
        return self.at(np.array([1 - level, 1 + level]) / 2).T

    def at_logits(self, logits: Array) -> Array:
        left = np.searchsorted(KNOTS[1:-1], logits)
        along = (logits - KNOTS[left]) / (KNOTS[left + 1] - KNOTS[left])
        rows = np.arange(len(self.values))[:, None] if left.ndim == 2 else slice(None)
        low, result = self.values[rows, left], self.values[rows, left + 1]
        result -= low
        result *= along
        result += low
        return result.clip(self.floor, np.inf, out=result)

    def cdf(self, y: Array) -> Array:
        """The probability of at most y, [row]."""
        return expit(self._locate(y, inclusive=True)[0])

    def cdf_below(self, y: Array) -> Array:
        """The probability of less than y, [row]."""
        return expit(self._locate(y, inclusive=False)[0])

    @np.errstate(divide="ignore", invalid="ignore")
    def log_density(self, y: Array) -> Array:
        """At a lump, it is the logarithm of the lump's probability. It is NaN where y is."""
        logits, slopes = self._locate(y, inclusive=True)
        lumps = expit(logits) - self.cdf_below(y)
        densities = log_expit(logits) + log_expit(-logits) - np.log(slopes)
        densities = np.where(np.isfinite(logits), densities, -np.inf)
        return np.where(np.isnan(y), np.nan, np.where(self._is_lump(y), np.log(lumps), densities))

    def scores(self, y: Array) -> Array:
        """The logit of each target's probability integral transform: its conformity score.

        Targets in a lump are spread evenly over the lump's levels.
        """
        logits = self._locate(y, inclusive=True)[0]
        below = self.cdf_below(y)
        within = logit(below + _spread(len(y)) * (expit(logits) - below))
        return np.where(self._is_lump(y), within, logits).clip(-1e6, 1e6)

    def _is_lump(self, y: Array) -> Array:
        return (self.values == y[:, None]).sum(axis=1) > 1

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def _locate(self, y: Array, inclusive: bool) -> tuple[Array, Array]:
        """The logit of the level at which the quantile is y, and the function's slope there."""
        passed = (self.values <= y[:, None] if inclusive else self.values < y[:, None]).sum(axis=1)
        left, rows = (passed - 1).clip(0, len(KNOTS) - 2), np.arange(len(y))
        low, high = self.values[rows, left], self.values[rows, left + 1]
        slopes = (high - low) / (KNOTS[left + 1] - KNOTS[left])
        # Only beyond a flat end can the slope be 0.
        beyond = np.where(passed > 0, np.inf, -np.inf)
        logits = np.where(slopes > 0, KNOTS[left] + (y - low) / slopes, beyond)
        return np.where(y < self.floor, -np.inf, logits), slopes


@dataclass(frozen=True)
class Rounded(Quantiles):
    """The distribution of the nearest whole numbers."""

    @property
    def mean(self) -> Array:
        return self._middle[:, 0] + self._moment(1)

    @property
    def std(self) -> Array:
        return np.sqrt((self._moment(2) - np.square(self._moment(1))).clip(0))

    @property
    def _middle(self) -> Array:
        return self.values[:, [len(KNOTS) // 2]].round()

    def _moment(self, power: int) -> Array:
        """About the median. Between two knots the unrounded value is taken to be uniform."""
        z = np.subtract(self.values.T, self._middle.T, order="C")
        whole = z.round()
        if power == 1:
            powers, integrals = whole, whole * (z - whole / 2)
        else:
            powers = np.square(whole)
            integrals = whole * (2 * powers + 1) / 6 + powers * (z - whole)
        crosses = whole[1:] > whole[:-1]
        means = np.divide(integrals[1:] - integrals[:-1], z[1:] - z[:-1], powers[1:], where=crosses)
        return np.multiply(means.T, KNOT_MASSES, order="C").sum(axis=1)

    def at_logits(self, logits: Array) -> Array:
        return super().at_logits(logits).round() + 0.0  # which turns −0 into 0

    def cdf(self, y: Array) -> Array:
        return super().cdf_below(np.floor(y) + 0.5)

    def cdf_below(self, y: Array) -> Array:
        return super().cdf_below(np.ceil(y) - 0.5)

    @np.errstate(divide="ignore")
    def log_density(self, y: Array) -> Array:
        """The logarithm of the probability of y itself."""
        upper, lower = (self._locate(y + half, inclusive=False)[0] for half in (0.5, -0.5))
        above = expit(-lower) - expit(-upper)  # which keeps its digits in the upper tail
        return np.log(np.where(lower > 0, above, expit(upper) - expit(lower)))

    def scores(self, y: Array) -> Array:
        upper, lower = (self._locate(y + half, inclusive=False)[0] for half in (0.5, -0.5))
        within = logit(expit(lower) + _spread(len(y)) * (expit(upper) - expit(lower)))
        far = np.where(lower > 0, lower, upper)
        return np.where(np.abs(within) < KNOTS[-1], within, far).clip(-1e6, 1e6)


def _spread(count: int) -> Array:
    """Numbers that fill 0 to 1 evenly, in any stretch of them."""
    return (np.arange(1, count + 1) * (5**0.5 - 1) / 2) % 1


def crps(quantiles: Array, y: Array) -> Array:
    """Twice the mean pinball loss, [..., row], of quantiles [..., row, level] at `CRPS_LEVELS`."""
    errors = y[:, None] - quantiles
    return 2 * (errors * (CRPS_LEVELS - (errors < 0))).mean(axis=-1)


def sample_quantiles(
    values: Array, masses: Array, anchors: Array = KNOTS, tail_index: float = np.inf
) -> Array:
    """A sample's quantile function at the knots. It is exact at `anchors`.

    Beyond the sample it has Pareto tails of the given index, or else exponential ones.

    `masses` add up to the number of independent units. One more unit stands for the unseen, half
    beyond each end, as conformal prediction needs. With unit masses, the i-th of n values is thus
    the quantile at i / (n + 1).
    """
    order = np.argsort(values, kind="stable")
    values, masses = values[order], masses[order]
    levels = (0.5 + masses.cumsum() - masses / 2) / (masses.sum() + 1)
    first, last = logit(levels[[0, -1]])
    # An anchor near each end confines the pull of one far value to its own share.
    anchors = np.sort(np.r_[anchors, first + _NEXT_ROW, last - _NEXT_ROW])
    inner = anchors[(anchors > first + _LEAST_STRETCH) & (anchors < last - _LEAST_STRETCH)]
    logits = np.r_[first, inner, last]
    found = np.r_[values[0], np.interp(expit(inner), levels, values), values[-1]]
    stretch = min(_TAIL_STRETCH, last - first) or 1.0
    result = np.interp(KNOTS, logits, found)
    for end, outwards in ((first, -1), (last, 1)):
        starts = end - outwards * np.array([0, _NEXT_ROW])
        rises = np.interp(starts, logits, found) - np.interp(
            starts - outwards * stretch, logits, found
        )
        rise = outwards * min(abs(rises[0]), _MAX_STEEPENING * abs(rises[1]))
        beyond = np.maximum(outwards * (KNOTS - end), 0)
        result += rise / stretch * beyond * exprel(beyond / tail_index)
    return result


@dataclass(frozen=True)
class Recalibration:
    """For each level, the level of the raw distribution at which that share of targets lay."""

    logits: Array  # [knot]

    @classmethod
    def fit(cls, scores: Array, masses: Array, tail_index: float = np.inf) -> Self:
        """`scores` are the `Quantiles.scores` of held-out rows."""
        return cls(sample_quantiles(scores, masses, _ANCHORS, tail_index))

    def __call__(self, raw: Quantiles) -> Quantiles:
        return Quantiles.of(raw.at_logits(self.logits), raw.floor)


@dataclass(frozen=True)
class MixtureCalibration:
    """A recalibration that first restores the lump at the floor, which averaging smears.

    A few rows in a long tail can decide the mean, and no quantile sees that. So the heavier tail
    is then stretched until the means add up to the targets.
    """

    threshold: float  # quantiles up to this become the floor
    recalibration: Recalibration
    stretches: tuple[float, float] = (1.0, 1.0)  # of the lower and the upper tail

    @classmethod
    def fit(cls, raw: Quantiles, y: Array, masses: Array, whole: bool = False) -> Self:
        """The threshold gives the lump, on average over these held-out rows, its observed share."""
        threshold, kind = -np.inf, Rounded if whole else Quantiles
        if not whole and (share := np.average(y == raw.floor, weights=masses)):
            some = slice(None, None, 1 + len(y) // _POOLED_ROWS)
            weights = np.outer(masses[some], MEAN_WEIGHTS)
            threshold = np.quantile(raw.values[some], share, weights=weights, method="inverted_cdf")
        scores = kind(_lumped(raw, threshold).values, raw.floor).scores(y)
        calibration = cls(float(threshold), Recalibration.fit(scores, masses))
        values = calibration(raw).values
        errors = y - kind(values, raw.floor).mean
        bias, typical = (np.average(each, weights=masses) for each in (errors, np.abs(errors)))
        predicted, observed = (
            np.average(np.stack(tails), axis=1, weights=masses)
            for tails in (
                [tail @ MEAN_WEIGHTS for tail in _tails(values, values)],
                [tail[:, 0] for tail in _tails(y[:, None], values)],
            )
        )
        sizes = np.maximum(np.abs(predicted), np.abs(observed))
        if not predicted[side := sizes.argmax()]:
            return calibration
        trust = sizes[side] ** 2 / (sizes[side] ** 2 + (_TAIL_MATTERS * typical) ** 2)
        stretch = float(np.clip(1 + trust * bias / predicted[side], 0.05, 20))
        return replace(calibration, stretches=(1.0, stretch) if side else (stretch, 1.0))

    def __call__(self, raw: Quantiles) -> Quantiles:
        values = self.recalibration(_lumped(raw, self.threshold)).values
        lower, upper = values[:, :-TAIL_KNOT], values[:, TAIL_KNOT:]
        lower += (self.stretches[0] - 1) * (lower - lower[:, -1:])
        upper += (self.stretches[1] - 1) * (upper - upper[:, :1])
        return Quantiles(values.clip(raw.floor, np.inf, out=values), raw.floor)


def _tails(values: Array, quantiles: Array) -> tuple[Array, Array]:
    """How far the values lie below their row's lower tail's start, and above its upper tail's."""
    lower, upper = quantiles[:, [-1 - TAIL_KNOT]], quantiles[:, [TAIL_KNOT]]
    return np.minimum(values - lower, 0), np.maximum(values - upper, 0)


def _lumped(raw: Quantiles, threshold: float) -> Quantiles:
    return Quantiles(np.where(raw.values <= threshold, raw.floor, raw.values), raw.floor)
