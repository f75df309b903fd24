"""How far a model's own uncertainty is from a yardstick's, before any scaling: -> [fit]."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.ensemble import Ensemble


def distance(own: Ensemble, yardstick: Ensemble) -> Array:
    """The 2-Wasserstein distance between the two Gaussians, as a root mean square over points."""
    means, stds = own.mean - yardstick.mean, np.sqrt(own.spread) - np.sqrt(yardstick.spread)
    return np.sqrt((np.square(means) + np.square(stds)).mean(axis=-1))


def spread_ratio(own: Ensemble, yardstick: Ensemble) -> Array:
    """Of standard deviations; below 1, the model is surer than the yardstick."""
    return np.sqrt(own.spread.mean(axis=-1) / yardstick.spread.mean(axis=-1))
