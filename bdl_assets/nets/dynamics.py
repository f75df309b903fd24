"""The dynamics that move a Markov chain through a network's weights, on every engine.

The energy is  precision × summed loss + ½ Σ weight² / prior variance.  For each sample, a chain

1. draws the precision given its weights, if the noise is unknown;
2. refreshes its velocity;
3. follows a trajectory of leapfrog steps, and goes back if the energy's error is too large.

Every random number is given, so that all engines follow the same path.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network

Number = Any  # an engine's own type, with the arithmetic operators


@dataclass(frozen=True, kw_only=True)
class Dynamics:
    prior_variance: Array  # [parameter]
    scale: Array  # [chain, parameter]: one over the square root of each weight's mass
    # Whether the speed is constant, as in microcanonical Monte Carlo. If not, they are Hamilton's.
    isokinetic: bool = False
    # Under the squared loss the last layer is a linear regression. If it is marginalised, only the
    # hidden layers move, and it is drawn from its exact conditional after each trajectory.
    marginalised: bool = False
    noise_rate: float | None = None  # of the precision's Gamma prior; None if there is no noise

    def moving(self, network: Network) -> int:
        """How many of the first weights move."""
        return network.parameters - (network.width + 1) * self.marginalised


@dataclass(frozen=True, kw_only=True)
class Trajectories:
    """What to do for each of the next samples."""

    steps: Array  # [sample]
    step_size: Array  # [chain, sample]
    persistence: Array  # [chain]: the velocity's correlation before and after a refreshment
    # [chain, sample, parameter]: for the velocity, and for a marginalised layer. The torch engine
    # also takes the keys of `nets.normals`.
    normal: Array
    # [chain, sample]. The precision is this over (noise_rate + loss), or itself without a rate.
    gamma: Array
    tolerance: Array  # [chain, sample]: the trajectory is accepted if its energy error is less


class Path(NamedTuple):
    """Where the chains have been. The last weights and the velocity are all that resumes them."""

    weights: Array  # [chain, sample, parameter]
    velocity: Array  # [chain, parameter], in units of `scale`; zero after a rejection
    precision: Array  # [chain, sample]
    energy_error: Array  # of the whole trajectory; not finite if it blew up
    step_error: Array  # the mean square of its steps' energy errors

    @classmethod
    def empty(cls, velocity: Array, trajectories: Trajectories) -> "Path":
        """For an engine to fill. It starts with a copy of the velocity."""
        records = np.empty((3, *trajectories.gamma.shape))
        weights = np.empty((*trajectories.gamma.shape, velocity.shape[1]), np.float32)
        return cls(weights, velocity.copy(), *records)


class Kick(NamedTuple):
    """The velocity becomes  kept × velocity + turn × gradient."""

    kept: Number
    turn: Number
    kinetic_change: Number


class Products(NamedTuple):
    """The inner products of the velocity and the energy's gradient, both in units of `scale`."""

    velocity: Number  # with itself
    gradient: Number
    mixed: Number


def hamiltonian_kick(time: Number, products: Products) -> Kick:
    change = time * (time * products.gradient * 0.5 - products.mixed)
    return Kick(time * 0.0 + 1.0, 0.0 - time, change)


def isokinetic_kick(
    time: Number, products: Products, dimension: Number, function: Callable[[str, Number], Number]
) -> Kick:
    """The exact turn toward the force, at a speed of √dimension (Ver Steeg and Galstyan 2021).

    `function` applies the engine's sqrt, exp or log. Nothing here can overflow.
    """
    speed, force = function("sqrt", products.velocity), function("sqrt", products.gradient + 1e-30)
    radius, cosine = function("sqrt", dimension), 0.0 - products.mixed / (speed * force)
    rapidity = time * radius * force / (dimension - 1.0)
    decay = function("exp", 0.0 - rapidity)
    norm = (1.0 + cosine + (1.0 - cosine) * decay * decay) * 0.5
    along = (1.0 - decay) * (1.0 + decay + cosine * (1.0 - decay)) * 0.5
    return Kick(
        kept=decay / norm * radius / speed,
        turn=0.0 - along / norm * radius / force,
        kinetic_change=(dimension - 1.0) * (rapidity + function("log", norm)),
    )
