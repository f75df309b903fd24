"""A deep ensemble (Lakshminarayanan et al. 2017): each draw is a network trained on its own."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import members
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.settings import MAX_DRAWS, Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine

VERSION = 1
CITATION = "Lakshminarayanan et al. 2017"
CAPABILITIES = Capabilities(adversarial_training=True, independent_members=True, any_network=True)


@dataclass(frozen=True)
class DeepEnsembleConfig:
    members: int = setting(40, ge=1, le=MAX_DRAWS)


Config = DeepEnsembleConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    weights = members.train(problems, keys, engine, problems.config.members)
    means = members.outputs(problems.network, weights, problems.x, engine)[..., 0]
    # Stored under every likelihood, but only constant noise reads it.
    noise = np.square(problems.y[:, None] - means).mean(axis=-1)
    arrays = {"weights": weights, "noise": noise}
    return Fit(problems.network, problems.likelihood, problems.config, keys, arrays)


predict, input_gradient = members.predict, members.input_gradient
drawn_weights = members.drawn_weights


def cost(network: Network, training: Training, config: DeepEnsembleConfig, rows: int) -> Cost:
    return Cost(
        training_rows=config.members * training.rows_passed(rows),
        stored_floats=config.members * network.parameters,
        working_floats=(config.members + 6) * network.parameters + 3 * config.members * rows,
        copies=config.members,
        draws_setting="members",
    )
