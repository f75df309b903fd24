"""The errors that a model keeps of its fitting, and that an evaluation sets beside them."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.probabilities import log_loss, of_true_class
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, Quantiles, crps


def number_errors(prediction: Quantiles, y: Array, weights: Array) -> dict[str, float]:
    return errors_of_quantiles(prediction.mean, prediction.at(CRPS_LEVELS), y, weights)


def errors_of_quantiles(
    mean: Array, quantiles: Array, y: Array, weights: Array
) -> dict[str, float]:
    """`quantiles` are at `CRPS_LEVELS`."""
    return {
        "rmse": float(np.sqrt(np.average(np.square(y - mean), weights=weights))),
        "mae": float(np.average(np.abs(y - mean), weights=weights)),
        "crps": float(np.average(crps(quantiles, y), weights=weights)),
    }


def class_errors(probabilities: Array, y: Array, weights: Array) -> dict[str, float]:
    return {
        "log_loss": float(np.average(log_loss(of_true_class(probabilities, y)), weights=weights)),
        "error_rate": float(np.average(probabilities.argmax(axis=1) != y, weights=weights)),
    }


def pooled(parts: list[dict[str, float]], weights: Array) -> dict[str, float]:
    """The errors of several sets of rows together. `weights` are the sets' total weights."""
    powers = {name: 2 if name == "rmse" else 1 for name in parts[0]}
    return {
        name: float(np.average([part[name] ** power for part in parts], weights=weights))
        ** (1 / power)
        for name, power in powers.items()
    }
