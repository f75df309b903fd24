"""Hamiltonian Monte Carlo (Neal 2011) on all rows, with Gibbs steps for the noise. It is exact.

Every chain takes the same number of leapfrog steps, so that all move in one call of the engine.
"""

from dataclasses import dataclass, replace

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
CITATION = "Neal 2011"
CAPABILITIES = Capabilities(
    reference=True,
    prior_scale=lambda config: config.prior_scale,
    temperature=lambda config: config.temperature,
)
_GOLDEN = (5**0.5 - 1) / 2
_FIRST_STEP = 1e-3  # with the last layer marginalised


@dataclass(frozen=True)
class HMCConfig(TrajectoryConfig):
    leapfrog_steps: int = setting(128, ge=1, le=10_000)  # on average
    target_acceptance: float = setting(0.8, gt=0, lt=1)


Config = HMCConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config, random = problems.config, Streams("hmc", keys)
    chains = started_chains(problems, keys, engine, random, microcanonical=False)
    posterior = chains.posterior

    def moves(fits: Array, numbers: Array) -> Moves:
        # The length varies, or a trajectory could be periodic in some direction.
        lengths = 1 + (numbers * _GOLDEN % 1 * (2 * config.leapfrog_steps - 1)).astype(int)
        return Moves(lengths, step[fits, :, None])

    tuner = _DualAveraging(np.full(chains.weights.shape[:2], _FIRST_STEP), config.target_acceptance)
    for sample in range(config.warmup):
        gamma = posterior.gamma(random)
        if config.adapts_mass_at(sample):
            # Marginalising removes the stiff directions, and then the prior's scale is as good.
            first_step = tuner.averaged
            if chains.marginalised:
                chains.follow_prior()
            else:
                precision = posterior.precision_from(gamma, posterior.data_loss(chains.weights)[0])
                mass, max_curvature = posterior.metric(chains.weights, precision, random)
                chains.scale, first_step = mass**-0.5, 0.5 / np.sqrt(max_curvature)
            tuner = _DualAveraging(first_step, config.target_acceptance)
        step = tuner.current
        path = chains.advance(chains.every_fit, moves(chains.every_fit, np.array([sample])), gamma)
        acceptance = _acceptance(path)[..., 0]
        if chains.marginalised:  # under one mass, a rung's chains share a step and tune it better
            acceptance = chains.mean_by_rung(acceptance)
        tuner.update(acceptance)
    step = tuner.averaged
    fitted = chains.sample(keys, moves, lambda path: {"acceptance": _acceptance(path)})
    coldest = step[:, : config.chains].mean(axis=1)
    return replace(fitted, diagnostics=fitted.diagnostics | {"step_size": coldest})


def _acceptance(path: Path) -> Array:
    return np.exp(-np.maximum(path.energy_error, 0))


class _DualAveraging:
    """Dual averaging (Hoffman and Gelman 2014), for each chain."""

    def __init__(self, initial: Array, target: float) -> None:
        self.current = self.averaged = initial
        self._log_initial, self._target = np.log(initial), target
        self._mean_error, self._count = np.zeros_like(initial), 0

    def update(self, acceptance: Array) -> None:
        self._count += 1
        count, weight = self._count, self._count**-0.75
        self._mean_error += (self._target - acceptance - self._mean_error) / (count + 10)
        # γ = 0.2, as the usual 0.05 oscillates when each trajectory gives one noisy acceptance.
        self.current = np.exp(self._log_initial - count**0.5 / 0.2 * self._mean_error)
        self.averaged = self.current**weight * self.averaged ** (1 - weight)


predict, input_gradient = members.predict, members.input_gradient
drawn_weights = members.drawn_weights


def cost(network: Network, training: Training, config: HMCConfig, rows: int) -> Cost:
    return config.cost(network, training, rows, config.leapfrog_steps)
