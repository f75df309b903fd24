"""Metrics of a classifier's draws, which are logits [draw, point, class]."""

import numpy as np
from scipy.special import log_softmax, logsumexp

from bdl_assets.core.arrays import Array


def log_probabilities(logits: Array) -> Array:
    """The log of the draws' mean probabilities (Hartmann and Richter, Eq 13): [point, class]."""
    return logsumexp(log_softmax(logits.astype(float), axis=-1), axis=0) - np.log(len(logits))


def error_rate(logits: Array, y: Array) -> float:
    return float(np.mean(log_probabilities(logits).argmax(axis=-1) != y))


def nll(logits: Array, y: Array) -> float:
    return float(-log_probabilities(logits)[np.arange(len(y)), y].mean())


def entropy(logits: Array) -> Array:
    """The predictive entropy, that of the mean probabilities: [point]."""
    logs = log_probabilities(logits)
    return -(np.exp(logs) * logs).sum(axis=-1)


def mutual_information(logits: Array) -> Array:
    """The part of the entropy that is disagreement between draws: [point]."""
    return entropy(logits) - np.mean([entropy(draw[None]) for draw in logits], axis=0)
