"""MC dropout (Gal and Ghahramani 2016): one network, and a fresh mask for each draw."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference import descent, members
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive

VERSION = 1
CITATION = "Gal and Ghahramani 2016"
CAPABILITIES = Capabilities(
    adversarial_training=True, deterministic=lambda config: config.rate == 0
)
_RESIDUAL_DRAWS = 10


@dataclass(frozen=True)
class DropoutConfig:
    rate: float = setting(0.05, ge=0, lt=1)


Config = DropoutConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    network, rate = problems.network, problems.config.rate
    weights = descent.train(problems, keys, engine, rate)
    outputs = engine.predict(
        network, weights, problems.x, masks(network, keys, rate, _RESIDUAL_DRAWS)
    )
    # Stored under every likelihood, but only constant noise reads it.
    noise = np.square(problems.y - outputs[..., 0].mean(axis=1)).mean(axis=1)
    arrays = {"weights": weights, "noise": noise}
    return Fit(network, problems.likelihood, problems.config, keys, arrays)


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    kept = masks(fit.network, fit.keys, fit.config.rate, draws)
    outputs = engine.predict(fit.network, fit.arrays["weights"], x, kept)
    return fit.likelihood.predictive(outputs, fit.arrays["noise"][:, None, None])


def drawn_weights(fit: Fit, draws: int) -> Array:
    kept = masks(fit.network, fit.keys, fit.config.rate, draws)
    return fit.arrays["weights"][:, None] * fit.network.weight_factors(kept)


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    return members.summed_gradient(fit, drawn_weights(fit, errors.shape[1]), x, errors, engine)


def masks(network: Network, keys: Array, rate: float, draws: int) -> Array:
    """[fit, draw, depth, width], kept units scaled by 1/(1 − rate)."""
    shape = (draws, network.depth, network.width)
    uniform = np.stack([generator("masks", int(key)).random(shape, np.float32) for key in keys])
    return (uniform >= rate) * np.float32(1 / (1 - rate))


def cost(network: Network, training: Training, config: DropoutConfig, rows: int) -> Cost:
    return Cost(
        training_rows=training.rows_passed(rows),
        stored_floats=network.parameters,
        working_floats=6 * network.parameters,
    )
