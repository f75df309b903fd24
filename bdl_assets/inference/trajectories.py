"""What HMC and MCLMC share: chains that the engine moves on all rows, until they have converged."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference.chains import TRACED_POINTS, SamplingConfig, recorded_fit, recorders_for
from bdl_assets.inference.method import Cost, Fit
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.likelihood import Likelihood

MAX_PARAMETERS = 50_000
MAX_MARGINALISED_WIDTH = 64  # a step's linear algebra grows with the cube of the width
DIVERGENCE_THRESHOLD = 1000.0  # on the energy error, as in Stan
_FLOATS_AT_ONCE = 500_000  # of one fit's samples, in one call of the engine
_GROWTH = 1.25  # of the chains' length, from one judgement to the next


@dataclass(frozen=True)
class TrajectoryConfig(SamplingConfig):
    _: KW_ONLY
    # Further rounds of `samples` run until the chains have converged, or would pass this.
    max_samples: int = setting(0, ge=0, le=1_000_000)
    converge_ood: bool = False  # whether they must converge out of distribution too
    marginalise: bool = False  # the last layer, wherever that can be done
    rungs: int = setting(1, ge=1, le=16)  # of parallel tempering; 1 is none

    @property
    def rounds(self) -> int:
        return max(1, self.max_samples // self.samples)

    @property
    def refusal(self) -> str | None:
        if 0 < self.max_samples < self.samples:
            return (
                f"max_samples = {self.max_samples} is below samples = {self.samples}. Raise it, or"
                " set it to 0 for chains of a fixed length."
            )
        return super().refusal

    def marginalises(self, network: Network, likelihood: Likelihood) -> bool:
        narrow = network.depth > 0 and network.width <= MAX_MARGINALISED_WIDTH
        return self.marginalise and likelihood.constant_noise and narrow

    def cost(self, network: Network, training: Training, rows: int, steps: int) -> Cost:
        """`steps` are those of one sample. Chains that may stop are expected to do so early."""
        samples = self.warmup + self.samples * math.sqrt(self.rounds)
        passes, kept_units = 1.0, 0
        if marginalised := self.marginalises(network, training.likelihood()):
            passes += 2 * (network.width + 8) ** 2 / (network.parameters + 500)
            kept_units = 2 * rows * (network.inputs + (network.depth + 1) * (network.width + 4))
        too_large = (
            f"the network has {network.parameters:,} parameters, and the limit is"
            f" {MAX_PARAMETERS:,}. Use sgld, vi or laplace at this size."
        )
        trace = 2 * TRACED_POINTS * self.chains * self.samples * self.rounds
        chains = self.chains * self.rungs
        copies = self.draws + (3 * PROBES + 12) * chains
        return Cost(
            training_rows=chains * (training.rows_passed(rows) + samples * steps * passes * rows),
            stored_floats=self.draws * network.parameters,
            working_floats=copies * network.parameters
            + kept_units
            + 16 * trace
            + 4 * _FLOATS_AT_ONCE,
            call="marginalised" if marginalised else "sample",
            copies=chains,
            draws_setting="draws",
            refusal=too_large if network.parameters > MAX_PARAMETERS else self.refusal,
        )


@dataclass(frozen=True)
class Moves:
    """A sampler's choices for the next samples of some fits."""

    steps: Array  # [sample]
    step_size: Array  # [fit, chain or 1, sample or 1]
    persistence: Array | float = 0.0  # [fit, chain]


class Chains:
    """The state of all chains, as [fit, chain, parameter]. Any of the fits can be resumed alone."""

    def __init__(
        self, posterior: Posterior, weights: Array, random: Streams, *, microcanonical: bool
    ) -> None:
        """Microcanonical chains are isokinetic, and reject only a trajectory that diverges."""
        self.posterior, self._random, self._microcanonical = posterior, random, microcanonical
        self._config: TrajectoryConfig = posterior.problems.config
        self.weights, self._velocity = weights, np.zeros_like(weights)
        self.scale = np.broadcast_to(np.sqrt(posterior.variance), weights.shape)
        self.marginalised = self._config.marginalises(posterior.network, posterior.likelihood)
        self.every_fit = np.arange(len(weights))
        if self._config.learns_prior:
            posterior.draw_scales(weights, self.every_fit, random)

    def mean_by_rung(self, values: Array) -> Array:
        """Each of [fit, chain, ...] is replaced by the mean of the chains of its temperature."""
        by_rung = values.reshape(len(values), self._config.rungs, -1, *values.shape[2:])
        return np.repeat(by_rung.mean(axis=2), self._config.chains, axis=1)

    def advance(self, fits: Array, moves: Moves, gamma: Array | None = None) -> Path:
        """The path's axes begin with [fit, chain]. `gamma` is the first sample's, if given.

        If the host has work between samples, `moves` must have one step size for all of them.
        """
        if not self._config.learns_prior and self._config.rungs == 1:
            return self._follow(fits, moves, gamma)
        paths = []
        for i in range(len(moves.steps)):
            one = replace(moves, steps=moves.steps[i : i + 1])
            paths.append(self._follow(fits, one, None if i else gamma))
            self._after_sample(fits)
        joined = {
            name: np.concatenate([getattr(path, name) for path in paths], axis=2)
            for name in Path._fields
            if name != "velocity"
        }
        return paths[-1]._replace(**joined)

    def follow_prior(self) -> None:
        """Take the mass from the prior as it is now. The chains of one temperature share it."""
        if self._config.learns_prior:
            self.scale = np.exp(self.mean_by_rung(np.log(self.posterior.variance)) / 2)

    def _after_sample(self, fits: Array) -> None:
        if self._config.learns_prior:
            self.posterior.draw_scales(self.weights[fits], fits, self._random.take(fits))

    def _follow(self, fits: Array, moves: Moves, gamma: Array | None) -> Path:
        posterior, chains = self.posterior, self.weights.shape[1]
        random, shape = self._random.take(fits), (len(fits), chains, len(moves.steps))
        gammas, tolerance = np.empty(shape), np.full(shape, DIVERGENCE_THRESHOLD)
        normals: list[Array] = []
        for i in range(len(moves.steps)):  # so that no number depends on where a call ends
            gammas[..., i] = posterior.gamma(random) if i or gamma is None else gamma
            normals += posterior.normals(random, 1, chains)
            if not self._microcanonical:
                # The Metropolis test: a Gamma(1) variate is −log of a uniform one.
                tolerance[..., i] = random.gamma(1, chains)
        variance = np.broadcast_to(posterior.variance, self.weights.shape)[fits]
        path = posterior.engine.sample(
            posterior.network,
            np.concatenate(self.weights[fits]),
            np.concatenate(self._velocity[fits]),
            replace(posterior.all_rows, source=np.repeat(fits, chains)),
            posterior.likelihood.loss,
            Dynamics(
                prior_variance=np.concatenate(variance),
                scale=np.concatenate(self.scale[fits]),
                isokinetic=self._microcanonical,
                marginalised=self.marginalised,
                noise_rate=posterior.noise_rate,
            ),
            Trajectories(
                steps=moves.steps,
                step_size=np.concatenate(np.broadcast_to(moves.step_size, shape)),
                persistence=np.broadcast_to(moves.persistence, shape[:2]).ravel(),
                normal=np.stack(normals, axis=2).reshape(len(fits) * chains, len(normals), -1),
                gamma=np.concatenate(gammas),
                tolerance=np.concatenate(tolerance),
            ),
        )
        path = Path(*(each.reshape(*shape[:2], *each.shape[1:]) for each in path))
        self.weights[fits], self._velocity[fits] = path.weights[:, :, -1], path.velocity
        return path._replace(energy_error=np.nan_to_num(path.energy_error, nan=np.inf))

    def sample(
        self,
        keys: Array,
        moves: Callable[[Array, Array], Moves],
        summary: Callable[[Path], dict[str, Array]],
    ) -> Fit:
        """Sample each fit until it has converged, or has had all its rounds.

        `moves` takes the fits and the numbers of the samples. `summary` gives values
        [fit, chain, sample], whose means become diagnostics.
        """
        config, recorders = self._config, recorders_for(self.posterior, keys)
        at_once = max(1, _FLOATS_AT_ONCE // self.weights[0].size)
        fits, done, sums = self.every_fit, 0, dict[str, Array]()
        while len(fits) and done < config.rounds:
            until = min(max(done + 1, round(done * _GROWTH)), config.rounds)
            numbers = np.arange(done * config.samples, until * config.samples)
            for part in np.array_split(numbers, math.ceil(len(numbers) / at_once)):
                path = self.advance(fits, moves(fits, config.warmup + part))
                path = Path(*(each[:, : config.chains] for each in path))  # not the hotter ones
                for i, fit in enumerate(fits):
                    recorders[fit].add(path.weights[i], path.precision[i])
                    recorders[fit].divergences += np.sum(
                        path.energy_error[i] > DIVERGENCE_THRESHOLD
                    )
                for name, values in summary(path).items():
                    sums.setdefault(name, np.zeros(len(keys)))[fits] += values.mean(1).sum(1)
            # Chains from a diverged start never move, so more rounds would be wasted on them.
            alive = np.isfinite(self.weights[fits]).all(axis=(1, 2))
            unsettled = [not recorders[fit].judge(ood_too=config.converge_ood) for fit in fits]
            fits, done = fits[alive & np.array(unsettled)], until
        samples = np.array([recorder.samples for recorder in recorders])
        return recorded_fit(
            self.posterior,
            keys,
            recorders,
            divergences=np.array([recorder.divergences for recorder in recorders]),
            **{name: total / samples for name, total in sums.items()},
        )
