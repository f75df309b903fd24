"""Quantile functions, [row, knot], as in `models.predict.quantiles`."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx.graph import Tensor
from bdl_assets.models.predict.quantiles import (
    KNOT_MASSES,
    KNOTS,
    MEAN_WEIGHTS,
    PRODUCT_WEIGHTS,
    SQUARE_WEIGHTS,
    TAIL_KNOT,
    MixtureCalibration,
)

MIDDLE = len(KNOTS) // 2


def mean(values: Tensor, whole: bool = False) -> Tensor:
    """[row, 1], as is each other number of a row."""
    if whole:
        middle = values.take([MIDDLE], 1).round()
        return middle + _rounded_moment(values - middle, 1)
    return values @ MEAN_WEIGHTS[:, None]


def variance(values: Tensor, whole: bool = False) -> Tensor:
    if whole:
        z = values - values.take([MIDDLE], 1).round()
        return (_rounded_moment(z, 2) - _rounded_moment(z, 1).square()).maximum(0)
    centred = values - mean(values)
    products = (centred[:, :-1] * centred[:, 1:]) @ (2 * PRODUCT_WEIGHTS[:, None])
    return centred.square() @ SQUARE_WEIGHTS[:, None] + products


def _rounded_moment(z: Tensor, power: int) -> Tensor:
    whole = z.round()
    if power == 1:
        powers, integrals = whole, whole * (z - whole * 0.5)
    else:
        powers = whole.square()
        integrals = whole * (2 * powers + 1) / 6 + powers * (z - whole)
    means = (_steps(integrals) / _steps(z)).where(_steps(whole) > 0, powers[:, 1:])
    return means @ KNOT_MASSES[:, None]


def _steps(values: Tensor) -> Tensor:
    return values[:, 1:] - values[:, :-1]


def at_logits(values: Tensor, logits: Array, floor: float) -> Tensor:
    """Several functions may lie side by side in a row, each with its own row of `logits`."""
    logits = np.atleast_2d(logits)
    left = np.searchsorted(KNOTS[1:-1], logits)
    along = (logits - KNOTS[left]) / (KNOTS[left + 1] - KNOTS[left])
    left = (left + len(KNOTS) * np.arange(len(logits))[:, None]).ravel()
    low, high = values.take(left, 1), values.take(left + 1, 1)
    return bounded(low + along.ravel() * (high - low), floor)


def bounded(values: Tensor, floor: float = -np.inf, ceiling: float = np.inf) -> Tensor:
    values = values.maximum(floor) if floor > -np.inf else values
    return values.minimum(ceiling) if ceiling < np.inf else values


def calibrated(values: Tensor, calibration: MixtureCalibration, floor: float) -> Tensor:
    if calibration.threshold > -np.inf:
        values = values.mask(values <= calibration.threshold, floor)
    result = values = at_logits(values, calibration.recalibration.logits, floor)
    lower, upper = calibration.stretches
    if lower != 1:
        result = result + (lower - 1) * (values - values.take([-1 - TAIL_KNOT], 1)).minimum(0)
    if upper != 1:
        result = result + (upper - 1) * (values - values.take([TAIL_KNOT], 1)).maximum(0)
    return bounded(result, floor)


def moved(values: Tensor, shifts: Tensor | None, variances: Tensor, floor: float) -> Tensor:
    before = variance(values)
    widening = ((before + variances).sqrt() - before.sqrt()) * (KNOTS * 3**0.5 / np.pi)
    if floor == -np.inf:
        return values + widening + shifts if shifts else values + widening
    shifted = (values + shifts).where(values > floor, floor) if shifts else values
    wider = (shifted + widening).maximum(floor)
    if shifts:  # a shift down may have put a quantile below an earlier one at the floor
        for step in 2 ** np.arange(len(KNOTS).bit_length()):
            wider = wider.maximum(wider.take((np.arange(len(KNOTS)) - step).clip(0), 1))
    wanted, found = (mean(each) - floor for each in (shifted.maximum(floor), wider))
    return floor + (wanted / found.where(found > 0, 1)).clip(0, 1) * (wider - floor)
