"""Microcanonical Langevin Monte Carlo (Robnik et al. 2023), with Gibbs steps for the noise.

A chain moves at constant speed and turns toward the gradient. Nothing is rejected, so it takes far
longer steps than HMC, and pays with a bias that grows with the energy's error in a step.
"""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.settings import Training, setting
from bdl_assets.inference.tempering import started_chains
from bdl_assets.inference.trajectories import Moves, TrajectoryConfig
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import Path
from bdl_assets.nets.engine import Engine

VERSION = 1
CITATION = "Robnik et al. 2023"
CAPABILITIES = Capabilities(
    prior_scale=lambda config: config.prior_scale, temperature=lambda config: config.temperature
)
# A weight's velocity is about one prior deviation in a unit of time.
_FIRST_STEP, _LARGEST_STEP = 1e-3, 0.3
_MEMORY = 1.5  # the time over which the velocity's correlation falls to 1/e
_MAX_EXCESS = 30.0  # a sample's error counts as at most so many times the target


@dataclass(frozen=True)
class MCLMCConfig(TrajectoryConfig):
    warmup: int = setting(100, ge=8, le=100_000)
    _: KW_ONLY
    max_samples: int = setting(20_000, ge=0, le=1_000_000)
    marginalise: bool = True
    thinning: int = setting(32, ge=1, le=100_000)  # steps from one sample to the next
    # The warmup tunes the step until its energy error has this variance for each weight.
    energy_variance: float = setting(5e-4, gt=0, le=1)


Config = MCLMCConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config = problems.config
    chains = started_chains(problems, keys, engine, Streams("mclmc", keys), microcanonical=True)
    # The chains of one temperature share a step. With their own, their biases would stay apart.
    step = np.full(chains.weights.shape[:2], _FIRST_STEP)

    def moves(fits: Array, numbers: Array) -> Moves:
        persistence = np.exp(-config.thinning * step[fits] / _MEMORY)
        return Moves(np.full(len(numbers), config.thinning), step[fits, :, None], persistence)

    def variance(path: Path) -> Array:
        each = np.nan_to_num(path.step_error, nan=np.inf) / problems.network.parameters
        return np.minimum(each, _MAX_EXCESS * config.energy_variance)

    log_steps = []
    for sample in range(config.warmup):
        if sample <= config.warmup // 4:
            chains.follow_prior()
        path = chains.advance(chains.every_fit, moves(chains.every_fit, np.array([sample])))
        excess = chains.mean_by_rung(variance(path)[..., 0]) / config.energy_variance
        # The error grows as the third to sixth power of the step. At first the step leaps to the
        # right size. Then it moves by the excess itself, so that the errors' mean meets the target.
        change = -np.log(excess + 1e-2) / 6 if sample < config.warmup // 4 else (1 - excess) / 40
        step = np.minimum(step * np.exp(change), _LARGEST_STEP)
        log_steps.append(np.log(step))
    step = np.exp(np.mean(log_steps[config.warmup // 2 :], axis=0))
    fitted = chains.sample(keys, moves, lambda path: {"energy_variance": variance(path)})
    return replace(fitted, diagnostics=fitted.diagnostics | {"step_size": step[:, 0]})


predict, input_gradient = members.predict, members.input_gradient
drawn_weights = members.drawn_weights


def cost(network: Network, training: Training, config: MCLMCConfig, rows: int) -> Cost:
    return config.cost(network, training, rows, config.thinning)
