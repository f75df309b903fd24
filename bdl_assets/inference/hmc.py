"""Hamiltonian Monte Carlo (Neal 2011) on all rows, with Gibbs steps for the noise.

Every chain takes the same number of leapfrog steps, so that all move in one call of the engine.
"""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.chains import ChainRecorder, SamplingConfig
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine

VERSION = 1
CAPABILITIES = Capabilities(reference=True, prior_scale=lambda config: config.prior_scale)
MAX_PARAMETERS = 50_000
_DIVERGENCE_THRESHOLD = 1000.0  # on the energy error, as in Stan
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class HMCConfig(SamplingConfig):
    leapfrog_steps: int = setting(128, ge=1, le=10_000)  # on average
    target_acceptance: float = setting(0.8, gt=0, lt=1)


Config = HMCConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config, random = problems.config, Streams("hmc", keys)
    posterior = Posterior(problems, engine, config.chains)
    recorder = ChainRecorder(posterior)
    weights = members.train(problems, keys, engine, config.chains)
    state = _ChainState(weights, *posterior.data_loss(weights))
    divergences, acceptance = np.zeros((2, len(keys), config.chains))
    for sample in range(config.warmup + config.samples):
        precision = posterior.precision(state.data_loss, random)
        if config.adapts_mass_at(sample):
            mass, max_curvature = posterior.metric(state.weights, precision, random)
            tuner = _DualAveraging(0.5 / np.sqrt(max_curvature), config.target_acceptance)
        step = tuner.current if sample < config.warmup else tuner.averaged
        # The length varies, or a trajectory could be periodic in some direction.
        length = 1 + int((sample * _GOLDEN) % 1 * (2 * config.leapfrog_steps - 1))
        proposal, energy_error = _leapfrog(posterior, state, precision, mass, step, length, random)
        # The Metropolis test: a Gamma(1) variate is −log of a uniform one.
        state.replace(energy_error < random.gamma(1, config.chains), proposal)
        accept_probability = np.exp(-np.maximum(energy_error, 0))
        if sample < config.warmup:
            tuner.update(accept_probability)
        else:
            recorder.add(state.weights, precision)
            divergences += energy_error > _DIVERGENCE_THRESHOLD
            acceptance += accept_probability / config.samples
    return recorder.fit(
        keys,
        divergences=divergences.sum(axis=1),
        acceptance=acceptance.mean(axis=1),
        step_size=step.mean(axis=1),
    )


@dataclass
class _ChainState:
    weights: Array
    data_loss: Array
    gradient: Array

    def replace(self, accepted: Array, other: "_ChainState") -> None:
        for name, values in vars(self).items():
            values[accepted] = getattr(other, name)[accepted]


def _leapfrog(
    posterior: Posterior,
    start: _ChainState,
    precision: Array,
    mass: Array,
    step: Array,
    length: int,
    random: Streams,
) -> tuple[_ChainState, Array]:
    """A proposal and its energy error.

    The momentum p is held as `displacement` = step × p / mass. Each leapfrog step then subtracts
    `kick`, the energy's gradient times `step_over_mass` = step² / mass.
    """
    step_over_mass = np.square(step)[..., None].astype(np.float32) / mass
    data_factor = step_over_mass * precision[..., None].astype(np.float32)
    prior_factor = step_over_mass / posterior.variance

    def energy(state: _ChainState, displacement: Array) -> Array:
        squares = (
            np.square(displacement) / step_over_mass + np.square(state.weights) / posterior.variance
        )
        return precision * state.data_loss + squares.sum(axis=-1, dtype=np.float64) / 2

    displacement = np.sqrt(step_over_mass) * random.normal(*start.weights.shape[1:])
    before = energy(start, displacement)
    weights = start.weights.copy()
    kick = data_factor * start.gradient + prior_factor * weights
    displacement += kick / 2
    for _ in range(length):
        displacement -= kick
        weights += displacement
        data_loss, gradient = posterior.data_loss(weights)
        np.multiply(data_factor, gradient, out=kick)
        kick += prior_factor * weights
    end = _ChainState(weights, data_loss, gradient)
    return end, np.nan_to_num(energy(end, displacement - kick / 2) - before, nan=np.inf)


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


def cost(network: Network, training: Training, config: HMCConfig, rows: int) -> Cost:
    steps = (config.warmup + config.samples) * config.leapfrog_steps
    too_large = (
        f"the network has {network.parameters:,} parameters, and the limit of hmc is"
        f" {MAX_PARAMETERS:,}. Use sgld, vi or laplace at this size."
    )
    return Cost(
        training_rows=config.chains * (training.rows_passed(rows) + steps * rows),
        stored_floats=config.draws * network.parameters,
        working_floats=(config.draws + (3 * PROBES + 12) * config.chains) * network.parameters,
        updates=config.chains * steps // 4,  # cheaper than SGLD's: no random numbers
        draws_setting="draws",
        refusal=too_large if network.parameters > MAX_PARAMETERS else config.refusal,
    )
