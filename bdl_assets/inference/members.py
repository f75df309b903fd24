"""Several whole networks for each fit, as weights [fit, member, parameter]."""

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import random_key
from bdl_assets.inference import descent
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive


def train(problems: Problems, keys: Array, engine: Engine, count: int) -> Array:
    """Independent networks, trained without dropout. Member i is the same at any count."""
    member_keys = np.array(
        [random_key(int(key), i) for key in keys for i in range(count)], np.uint64
    )
    return descent.train(problems, member_keys, engine).reshape(len(keys), count, -1)


def outputs(network: Network, weights: Array, x: Array, engine: Engine) -> Array:
    """[fit, member, point, output] at x, [fit, point, input]."""
    return np.concatenate([engine.predict(network, w, x) for w in weights.swapaxes(0, 1)], axis=1)


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    """`Method.predict`, for a fit that stores each draw's `weights` and `noise`."""
    weights, noise = fit.arrays["weights"][:, :draws], fit.arrays["noise"][:, :draws, None]
    return fit.likelihood.predictive(outputs(fit.network, weights, x, engine), noise)


def drawn_weights(fit: Fit, draws: int) -> Array:
    return fit.arrays["weights"][:, :draws]


def summed_gradient(fit: Fit, weights: Array, x: Array, errors: Array, engine: Engine) -> Array:
    """`Method.input_gradient`, where draw i is the network with weights[:, i]."""
    fits, draws, points, _ = errors.shape
    predicted = fit.likelihood.prediction_outputs  # an output for the noise gets no gradient
    output_errors = np.zeros((fits * draws, points, fit.network.outputs), np.float32)
    output_errors[..., :predicted] = errors.reshape(fits * draws, points, predicted)
    networks = weights[:, :draws].reshape(fits * draws, -1)
    inputs = np.repeat(x, draws, axis=0)
    gradients = engine.input_gradient(fit.network, networks, inputs, output_errors)
    return gradients.reshape(fits, draws, points, -1).sum(axis=1)


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    return summed_gradient(fit, fit.arrays["weights"], x, errors, engine)
