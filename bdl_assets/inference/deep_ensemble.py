"""A deep ensemble (Lakshminarayanan et al. 2017): each draw is a network trained on its own."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import members
from bdl_assets.inference.method import Cost, Fit, Problems
from bdl_assets.inference.settings import MOST_DRAWS, Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine

VERSION = 1


@dataclass(frozen=True)
class Config:
    members: int = setting(40, ge=1, le=MOST_DRAWS)


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    weights = members.train(problems, keys, engine, problems.config.members)
    means = members.outputs(problems.network, weights, problems.x, engine)[..., 0]
    noise = np.square(problems.y[:, None] - means).mean(axis=-1)
    return Fit(problems.network, problems.config, keys, {"weights": weights, "noise": noise})


predict, input_gradient = members.predict, members.input_gradient


def cost(network: Network, training: Training, config: Config, rows: int) -> Cost:
    return Cost(
        training_rows=config.members * training.rows_passed(rows),
        stored_floats=config.members * network.parameters,
        working_floats=(config.members + 6) * network.parameters + 3 * config.members * rows,
        updates=config.members * training.updates,
        draws_setting="members",
    )
