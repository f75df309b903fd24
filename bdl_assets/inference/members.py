"""Several whole networks for each fit, as weights [fit, member, parameter]."""

import numpy as np

from bdl_assets.arrays import Array
from bdl_assets.identity import random_key
from bdl_assets.inference.method import Fit, Predictive, Problems
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.initialisation import initial_weights


def train(problems: Problems, keys: Array, engine: Engine, count: int) -> Array:
    """Independent networks, trained without dropout. Fewer are a prefix of more."""
    network, training = problems.network, problems.training
    own = np.array([random_key(int(key), i) for key in keys for i in range(count)], np.uint64)
    start = initial_weights(network, own, training.initialisation)
    weights = engine.train(network, start, problems.examples(count), own, training.recipe())
    return weights.reshape(len(keys), count, -1)


def outputs(network: Network, weights: Array, x: Array, engine: Engine) -> Array:
    """[fit, member, point, output] at x, [fit, point, input]."""
    return np.concatenate([engine.predict(network, w, x) for w in weights.swapaxes(0, 1)], axis=1)


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    """For a fit that stores its draws as `weights`, and each one's `noise`."""
    weights, noise = fit.arrays["weights"][:, :draws], fit.arrays["noise"][:, :draws, None]
    return Predictive.of(outputs(fit.network, weights, x, engine), noise)
