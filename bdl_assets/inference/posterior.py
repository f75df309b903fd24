"""The model that all methods with a prior share, so that they differ only in how they infer.

The energy, or negative log posterior, is  precision × data_loss + ½ Σ weight² / prior variance,
where data_loss is the likelihood's loss summed over all rows. Constant noise has a Gamma prior on
its precision. Under the other likelihoods the precision is 1.

At a temperature T the posterior is raised to the power 1/T. Here that divides the precision by T,
and multiplies the prior's variance by it.
"""

import math
from collections.abc import Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.method import Problems
from bdl_assets.inference.prior import SCALE_SHAPE, Blocks, prior_variance
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.loops import Loop, Step
from bdl_assets.nets.normals import weight_normals

NOISE_SHAPE, NOISE_RATE = 1.0, 1e-4  # of the Gamma prior, which counts for two rows
PROBES = 16  # sampled gradients in an estimate of the Fisher matrix


class Posterior:
    """The posteriors of several fits, each evaluated at several copies of the weights (chains).

    Weights are [fit, copy, parameter] and precisions [fit, copy].
    """

    def __init__(
        self,
        problems: Problems,
        engine: Engine,
        copies: int,
        temperature: float = 1.0,
        shares: Array | None = None,
    ) -> None:
        """`shares`, [copy], make the rows count for less in some copies, for tempering."""
        self.problems, self.engine, self.network = problems, engine, problems.network
        self.likelihood = problems.likelihood
        # [parameter], or [fit, copy, parameter] once `draw_scales` has learnt it.
        self.variance = temperature * prior_variance(problems.network, problems.config.prior_scale)
        self._temperature = temperature
        self.fits, self.rows = problems.y.shape
        self.batches = math.ceil(self.rows / problems.training.batch_size)  # per epoch
        self.all_rows = problems.examples(copies)
        self.noise_rate = NOISE_RATE if self.likelihood.constant_noise else None
        self._copies, share = copies, np.ones(copies) if shares is None else shares
        # [copy]: the density is the prior's times exp(−power × misfit). Under constant noise, the
        # power is the shape of the precision's Gamma.
        self.powers = share / temperature
        if self.likelihood.constant_noise:
            self.powers = (NOISE_SHAPE + share * self.rows / 2 - 1) / temperature + 1

    def draw_scales(self, weights: Array, fits: Array, random: Streams) -> None:
        """A Gibbs step for a learnt prior. The weights and the streams are those of `fits`."""
        blocks = Blocks(self.network)
        shapes = (SCALE_SHAPE + blocks.sizes / 2 - 1) / self._temperature + 1
        gamma = random.gamma(shapes, self._copies, len(shapes))
        if self.variance.ndim == 1:
            self.variance = np.tile(self.variance, (self.fits, self._copies, 1))
        self.variance[fits] = blocks.variance(blocks.rates(weights) / gamma)

    def misfit(self, data_loss: Array) -> Array:
        return data_loss if self.noise_rate is None else np.log(self.noise_rate + data_loss)

    def data_loss(self, weights: Array, examples: Examples | None = None) -> tuple[Array, Array]:
        """The loss and its gradient, over all rows or over one batch."""
        flat, loss = weights.reshape(-1, weights.shape[-1]), self.likelihood.loss
        total, gradient = self.engine.gradient(self.network, flat, examples or self.all_rows, loss)
        return total.reshape(weights.shape[:2]), gradient.reshape(weights.shape)

    def loop(self, step: Step) -> Loop:
        return self.engine.loop(self.network, self.likelihood.loss, step)

    def epochs(self, random: Streams) -> Iterator[dict[str, Array]]:
        """Endless batches of near-equal size, drawn without replacement to reduce their noise."""
        fits, cuts = np.arange(self.fits)[:, None], self.rows * np.arange(self.batches + 1)
        cuts //= self.batches
        while True:
            order = random.permutation(self.rows)
            x, y = self.all_rows.x[fits, order], self.all_rows.y[fits, order]
            for rows in map(slice, cuts, cuts[1:]):
                yield {"x": x[:, rows], "y": y[:, rows]}

    def normals(self, random: Streams, steps: int, copies: int) -> Iterator[Array]:
        """Each step's, for a loop or a trajectory. The host cannot read those of a card."""
        return weight_normals(random, self.engine.device, steps, copies, self.network.parameters)

    def gamma(self, random: Streams) -> Array:
        """A draw of the precision given the weights, before `precision_from` scales it."""
        if self.likelihood.constant_noise:
            return random.gamma(self.powers, self._copies)
        return np.tile(self.powers, (len(random), 1))

    def precision_from(self, gamma: Array, data_loss: Array) -> Array:
        return gamma if self.noise_rate is None else gamma / (self.noise_rate + data_loss)

    def precision(self, data_loss: Array) -> Array:
        """The mean of the noise's precision, given the weights and without tempering."""
        return self.precision_from(np.full_like(data_loss, self.powers[0]), data_loss)

    def curvature(self, weights: Array, precision: Array, random: Streams) -> Array:
        """The diagonal of the Fisher matrix, plus the prior's precision."""
        return self._diagonal(self._probes(weights, precision, random))

    def metric(self, weights: Array, precision: Array, random: Streams) -> tuple[Array, Array]:
        """A diagonal mass matrix, and the energy's largest curvature under that mass.

        Given the others a weight is tightly constrained, but jointly they range as widely as the
        prior. So the mass is the geometric mean of the curvature and the prior's precision.
        """
        probes = self._probes(weights, precision, random)
        mass = np.sqrt(self._diagonal(probes) / self.variance)
        return mass, self._largest_curvature(probes, mass)

    def largest_curvature(self, weights: Array, precision: Array, random: Streams) -> Array:
        """The same without a mass matrix."""
        probes = self._probes(weights, precision, random)
        return self._largest_curvature(probes, np.ones_like(weights))

    def _largest_curvature(self, probes: Array, mass: Array) -> Array:
        probes = np.nan_to_num(probes / np.sqrt(mass)[:, :, None], posinf=0, neginf=0)
        max_eigenvalue = np.linalg.eigvalsh(probes @ probes.swapaxes(-2, -1))[..., -1]
        return max_eigenvalue + (1 / (self.variance * mass)).max(axis=-1)

    def _probes(self, weights: Array, precision: Array, random: Streams) -> Array:
        """Gradients on targets drawn from the model, whose covariance is the Fisher matrix."""
        x, copies = self.problems.x, weights.shape[1]
        outputs = members.outputs(self.network, weights, x, self.engine)
        x, gradients = np.repeat(x, copies, axis=0), []
        # Only constant noise is drawn at the given precision. Other targets ignore the temperature.
        factor = precision if self.likelihood.constant_noise else np.sqrt(precision)
        for _ in range(PROBES):
            y = self.likelihood.sample(outputs, 1 / precision[..., None], random)
            sampled = Examples(x, self.likelihood.targets(y.reshape(len(x), -1)), np.arange(len(x)))
            gradients.append(
                factor[..., None].astype(np.float32) * self.data_loss(weights, sampled)[1]
            )
        return np.stack(gradients, axis=2) / np.float32(math.sqrt(PROBES))

    def _diagonal(self, probes: Array) -> Array:
        diagonal = np.square(probes).sum(axis=2)
        # A layer's units are exchangeable, and a dead one may revive, so they share one value.
        for block, _ in self.network.blocks(diagonal):
            block[:] = block.mean(axis=-1, keepdims=True)
        return diagonal + 1 / self.variance
