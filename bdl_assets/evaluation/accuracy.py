"""Metrics of the mean prediction: Ensemble -> [fit]. Equations are those of Harilal et al."""

from collections.abc import Callable

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.bhattacharyya import density_distance, moment_distance
from bdl_assets.evaluation.ensemble import Ensemble


def l1(ensemble: Ensemble) -> Array:
    return np.abs(ensemble.residual).mean(axis=-1)


def l2(ensemble: Ensemble) -> Array:
    """Eq 4, with the root that its text describes."""
    return np.sqrt(np.square(ensemble.residual).mean(axis=-1))


def signal_l1(ensemble: Ensemble) -> Array:
    return np.abs(ensemble.signal - ensemble.mean).mean(axis=-1)


def bd(ensemble: Ensemble) -> Array:
    """Eq 5 with the residual y − ŷ, which makes it 0 for a perfect model."""
    return moment_distance(ensemble.true_noise, ensemble.residual)


def bd_literal(ensemble: Ensemble) -> Array:
    """Eq 5 with the paper's residual ŷ − y."""
    return moment_distance(ensemble.true_noise, -ensemble.residual)


def bd_shape(ensemble: Ensemble) -> Array:
    return density_distance(ensemble.true_noise, ensemble.residual)


def member_mse(ensemble: Ensemble) -> Array:
    """The first term of Eq 7."""
    return ensemble.member_error.mean(axis=-1)


def ambiguity(ensemble: Ensemble) -> Array:
    """The second term of Eq 7: the members' disagreement with their average."""
    return ensemble.spread.mean(axis=-1)


ACCURACY: list[Callable[[Ensemble], Array]] = [
    l1, l2, signal_l1, bd, bd_literal, bd_shape, member_mse, ambiguity,
]  # fmt: skip
WITHOUT_SIGNAL: list[Callable[[Ensemble], Array]] = [l1, l2, member_mse, ambiguity]
