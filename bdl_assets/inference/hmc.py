"""Hamiltonian Monte Carlo (Neal 2011) on all rows, with Gibbs steps for the noise.

Every chain takes the same number of leapfrog steps, so that all move in one call of the engine.
"""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.chains import Record, Sampling
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine

VERSION = 1
CAPABILITIES = Capabilities(reference=True, prior_scale=lambda config: config.prior_scale)
MOST_PARAMETERS = 50_000
_DIVERGENT = 1000.0  # an error in the energy, as in Stan
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class HMCConfig(Sampling):
    leapfrog_steps: int = setting(128, ge=1, le=10_000)  # on average
    target_acceptance: float = setting(0.8, gt=0, lt=1)


Config = HMCConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config, random = problems.config, Streams("hmc", keys)
    posterior = Posterior(problems, engine, config.chains)
    record = Record(posterior)
    weights = members.train(problems, keys, engine, config.chains)
    state = _State(weights, *posterior.misfit(weights))
    divergences, acceptance = np.zeros((2, len(keys), config.chains))
    for sample in range(config.warmup + config.samples):
        precision = posterior.precision(state.misfit, random)
        if config.retunes(sample):
            mass, largest = posterior.metric(state.weights, precision, random)
            tuner = _StepSize(0.5 / np.sqrt(largest), config.target_acceptance)
        step = tuner.trial if sample < config.warmup else tuner.settled
        # Lengths vary, or a path could return to its start in some direction every time.
        length = 1 + int((sample * _GOLDEN) % 1 * (2 * config.leapfrog_steps - 1))
        proposal, error = _leapfrog(posterior, state, precision, mass, step, length, random)
        state.replace(error < random.gamma(1, config.chains), proposal)  # −log of a uniform
        chance = np.exp(-np.maximum(error, 0))
        if sample < config.warmup:
            tuner.update(chance)
        else:
            record.add(state.weights, precision)
            divergences += error > _DIVERGENT
            acceptance += chance / config.samples
    return record.fit(
        keys,
        divergences=divergences.sum(axis=1),
        acceptance=acceptance.mean(axis=1),
        step_size=step.mean(axis=1),
    )


@dataclass
class _State:
    weights: Array
    misfit: Array
    gradient: Array

    def replace(self, chosen: Array, other: "_State") -> None:
        for name, values in vars(self).items():
            values[chosen] = getattr(other, name)[chosen]


def _leapfrog(
    posterior: Posterior,
    start: _State,
    precision: Array,
    mass: Array,
    step: Array,
    length: int,
    random: Streams,
) -> tuple[_State, Array]:
    """A proposal, and the energy that it gained. `move` is the velocity times the step."""
    reach = np.square(step)[..., None].astype(np.float32) / mass
    pull, shrink = reach * precision[..., None].astype(np.float32), reach / posterior.variance

    def energy(state: _State, move: Array) -> Array:
        squares = np.square(move) / reach + np.square(state.weights) / posterior.variance
        return precision * state.misfit + squares.sum(axis=-1, dtype=np.float64) / 2

    move = np.sqrt(reach) * random.normal(*start.weights.shape[1:])
    before = energy(start, move)
    weights = start.weights.copy()
    force = pull * start.gradient + shrink * weights
    move += force / 2
    for _ in range(length):
        move -= force
        weights += move
        misfit, gradient = posterior.misfit(weights)
        np.multiply(pull, gradient, out=force)
        force += shrink * weights
    end = _State(weights, misfit, gradient)
    return end, np.nan_to_num(energy(end, move - force / 2) - before, nan=np.inf)


class _StepSize:
    """Dual averaging (Hoffman and Gelman 2014), for each chain."""

    def __init__(self, first: Array, target: float) -> None:
        self.trial = self.settled = first
        self._centre, self._target = np.log(first), target
        self._shortfall, self._count = np.zeros_like(first), 0

    def update(self, acceptance: Array) -> None:
        self._count += 1
        count, weight = self._count, self._count**-0.75
        self._shortfall += (self._target - acceptance - self._shortfall) / (count + 10)
        # The usual 0.05 swings too widely when one path gives one noisy acceptance.
        self.trial = np.exp(self._centre - count**0.5 / 0.2 * self._shortfall)
        self.settled = self.trial**weight * self.settled ** (1 - weight)


predict, input_gradient = members.predict, members.input_gradient


def cost(network: Network, training: Training, config: HMCConfig, rows: int) -> Cost:
    steps = (config.warmup + config.samples) * config.leapfrog_steps
    too_large = (
        f"the network has {network.parameters:,} parameters, and the limit of hmc is"
        f" {MOST_PARAMETERS:,}. Use sgld, vi or laplace at this size."
    )
    return Cost(
        training_rows=config.chains * (training.rows_passed(rows) + steps * rows),
        stored_floats=config.draws * network.parameters,
        working_floats=(config.draws + (3 * PROBES + 12) * config.chains) * network.parameters,
        updates=config.chains * steps // 4,  # they draw no random numbers
        draws_setting="draws",
        refusal=too_large if network.parameters > MOST_PARAMETERS else config.refusal,
    )
