"""What bounds a number: the ends of its range, and the pull of one value that stands alone."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.heads import log_shift
from bdl_assets.tables.outliers import far_values, lone_values

_BOUND_ROWS, _BOUND_SHARE = 5, 0.05  # with the same least or greatest target, as a rating's end
_ERROR_GAP = 3  # a ratio of distances from the median, between a fit's errors
_BINS, _MAX_FEATURES, _ROWS_AT_ONCE = 6, 200, 20_000


def floor_of(y: Array) -> float:
    """The least target if many rows have it, or 0 if they pile up against it or thin out to it."""
    if _is_crowded(y, y.min()):
        return float(y.min())
    if y.min() <= 0:
        return 0.0 if y.min() == 0 else -np.inf
    lowest, low, quarter, median = np.quantile(y, [0.01, 0.05, 0.25, 0.5])
    piles_up = low < (quarter - low) / 2
    # The gain in log likelihood for each row, if the root of the target is normal and not itself.
    gain = np.log(y.std() / (2 * np.sqrt(y).std())) - np.log(y).mean() / 2
    thins_out = gain > max(0.01, 1.5 / len(y)) and lowest < 0.7 * median
    return 0.0 if piles_up or thins_out else -np.inf


def ceiling_of(y: Array) -> float:
    return float(y.max()) if _is_crowded(y, y.max()) else np.inf


def _is_crowded(y: Array, end: float) -> bool:
    return (y == end).sum() >= max(_BOUND_ROWS, _BOUND_SHARE * len(y))


def bounded_targets(inputs: Array, y: Array) -> Array:
    """A target that no other resembles and no input explains is moved to a usual error."""
    shift = log_shift(y[~lone_values(y)]) if y.min() >= 0 else None
    shift = None if shift == 0 and not y.min() else shift
    z = y if shift is None else np.log(y + shift)
    centre = np.median(z)
    errors = _leave_one_out_errors(inputs, z - centre)
    lone = lone_values(y) & (np.abs(errors) > np.abs(z - centre) / 2)
    if not lone.any():
        # Where the target has no noise, the greatest error may still be a small one.
        spread = np.ptp(np.quantile(z, [0.25, 0.75])) or np.inf
        lone = lone_values(errors, _ERROR_GAP) & (np.abs(errors) > spread) & ~far_values(y)
    if not lone.any():
        return y
    z = np.where(lone, centre, z)  # or the others' errors would be those that it causes
    errors = _leave_one_out_errors(inputs, z - centre)
    usual = np.median(np.abs(errors[~lone]))
    z = (z - errors + np.sign(y - np.median(y)) * usual).clip(z.min(), z.max())
    moved = (z if shift is None else np.exp(z) - shift).clip(y[~lone].min(), y[~lone].max())
    return np.where(lone, moved if (y % 1).any() else moved.round(), y)


def _leave_one_out_errors(inputs: Array, z: Array) -> Array:
    """Those of an additive ridge regression, which have a closed form."""
    inputs = inputs if inputs.size else np.zeros((len(z), 1))  # text has no plain inputs
    features = Features.learn(inputs, _BINS, 1.0, min(_MAX_FEATURES, len(z) // 5))
    parts, z = np.array_split(np.arange(len(z)), 1 + len(z) // _ROWS_AT_ONCE), z - z.mean()
    gram, moments = np.eye(len(features)), np.zeros(len(features))
    for rows in parts:
        x = features(inputs, rows).astype(float)
        gram, moments = gram + x.T @ x, moments + z[rows] @ x
    inverse, errors = np.linalg.inv(gram), np.empty(len(z))
    for rows in parts:
        x = features(inputs, rows).astype(float)
        errors[rows] = (z[rows] - x @ (inverse @ moments)) / (1 - (x @ inverse * x).sum(axis=1))
    return errors
