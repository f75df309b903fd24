"""Metrics of the predictive distribution. Each gives one value per fit."""

import math

import numpy as np
from scipy.special import erf, ndtri

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.ensemble import Ensemble

LEVELS = np.arange(1, 10) / 10
_Z90 = ndtri(0.95)


def nll(predictive: Calibrated) -> Array:
    terms = np.log(predictive.std) + np.square(predictive.z) / 2
    return terms.mean(axis=-1) + math.log(2 * math.pi) / 2


def mixture_nll(predictive: Calibrated) -> Array:
    ensemble = predictive.ensemble
    assert ensemble.density is not None
    return ensemble.density.marginal_nll(ensemble.size)


def joint_nll(predictive: Calibrated) -> Array:
    ensemble = predictive.ensemble
    assert ensemble.density is not None
    return ensemble.density.joint_nll(ensemble.size)


def crps(predictive: Calibrated) -> Array:
    """In closed form for a Gaussian (Gneiting and Raftery 2007)."""
    z = predictive.z
    twice_density = math.sqrt(2 / math.pi) * np.exp(-np.square(z) / 2)
    terms = z * erf(z / math.sqrt(2)) + twice_density - 1 / math.sqrt(math.pi)
    return (predictive.std * terms).mean(axis=-1)


def coverage(z: Array, levels: Array) -> Array:
    """The share inside each central interval: [fit, point], [level] -> [fit, level]."""
    size = np.abs(z)
    inside = [np.count_nonzero(size <= end, axis=-1) for end in ndtri((1 + levels) / 2)]
    return np.stack(inside, axis=-1) / z.shape[-1]


def coverage_90(predictive: Calibrated) -> Array:
    return (np.abs(predictive.z) <= _Z90).mean(axis=-1)


def interval_width_90(predictive: Calibrated) -> Array:
    return 2 * _Z90 * predictive.std.mean(axis=-1)


def calibration_error(predictive: Calibrated) -> Array:
    """The mean gap between nominal and observed coverage, at 10%, 20% … 90%."""
    return np.abs(coverage(predictive.z, LEVELS) - LEVELS).mean(axis=-1)


def epistemic_std(predictive: Calibrated) -> Array:
    return np.sqrt(predictive.epistemic.mean(axis=-1))


def aleatoric_std(predictive: Calibrated) -> Array:
    return np.sqrt(predictive.aleatoric.mean(axis=-1))


def raw_coverage_90(predictive: Calibrated) -> Array:
    """Before calibration."""
    return (np.abs(predictive.ensemble.z) <= _Z90).mean(axis=-1)


def raw_epistemic_std(predictive: Calibrated) -> Array:
    return np.sqrt(predictive.ensemble.spread.mean(axis=-1))


def raw_aleatoric_std(predictive: Calibrated) -> Array:
    return np.sqrt(predictive.ensemble.noise.mean(axis=-1))


def reference_distance(ensemble: Ensemble, reference: Ensemble) -> Array:
    """The 2-Wasserstein distance between the two Gaussians, as a root mean square over points."""
    mean_difference = ensemble.mean - reference.mean
    std_difference = np.sqrt(ensemble.spread) - np.sqrt(reference.spread)
    return np.sqrt((np.square(mean_difference) + np.square(std_difference)).mean(axis=-1))


def reference_spread_ratio(ensemble: Ensemble, reference: Ensemble) -> Array:
    """The ratio of the epistemic standard deviations, before calibration."""
    return np.sqrt(ensemble.spread.mean(axis=-1) / reference.spread.mean(axis=-1))
