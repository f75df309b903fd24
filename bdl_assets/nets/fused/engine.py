"""The `Engine` interface over the compiled kernels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets import randomness
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.checks import (
    check_recipe,
    checked_chains,
    checked_examples,
    checked_weights,
    shaped,
)
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.engine import Examples, Loss, Recipe
from bdl_assets.nets.fused import adam, chain, kernels
from bdl_assets.nets.fused.compiler import compiled
from bdl_assets.nets.fused.layout import ChainLayout, DenseLayout
from bdl_assets.nets.fused.losses import LOSSES
from bdl_assets.nets.fused.sparse.layout import SparseLayout
from bdl_assets.nets.fused.target import LANES

MIN_WORK_PER_THREAD = 10_000_000  # parameters × rows; less is done before a thread could start
MIN_SPARSE_WIDTH = 24 if LANES == 8 else 48

layout_of = lru_cache(maxsize=256)(DenseLayout)


def worth_sparsity(network: Network) -> bool:
    """Whether skipping inactive units saves more time than listing the active ones costs."""
    width, depth = network.width, network.depth
    wide = width >= MIN_SPARSE_WIDTH and width * depth >= 3 * MIN_SPARSE_WIDTH
    return network.activation == "relu" and depth >= 2 and wide


@dataclass(frozen=True)
class FusedEngine:
    """Holds no state, so any number of threads may call one engine.

    `skip_idle` leaves units that are zero in a block or group of rows out of the products. It
    changes no result; turn it off to measure dense arithmetic.
    """

    threads: int = 1
    skip_idle: bool = True

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise InputError(f"threads is {self.threads}; it must be at least 1.")

    @property
    def name(self) -> str:
        return "fused"

    @property
    def device(self) -> str:
        return "cpu"

    def train(
        self, network: Network, weights: Array, examples: Examples, keys: Array, recipe: Recipe
    ) -> Array:
        weights = checked_weights(network, weights)
        x, y, source = checked_examples(network, len(weights), examples, recipe.loss)
        keys = shaped("keys", keys, np.uint64, len(weights))
        _, rows, targets = y.shape
        check_recipe(recipe, rows)
        sparse = worth_sparsity(network)
        kernel = compiled(kernels.train, network.activation, sparse)
        layout = (
            SparseLayout(network, self.skip_idle)
            if sparse
            else layout_of(
                network, for_training=True, skip_idle=self.skip_idle and network.depth > 1
            )
        )
        bits, schedule = randomness.order_bits(rows), adam.schedule(recipe).ravel()
        trained = np.empty_like(weights)

        def train_one(i: int) -> None:
            key_high, key_low = divmod(int(keys[i]), 2**32)
            kernel(
                layout.table,
                layout.buffer(),
                weights[i],
                x[source[i]].ravel(),
                y[source[i]].ravel(),
                rows,
                targets,
                key_low,
                key_high,
                np.empty(2**bits, np.uint32),
                bits,
                recipe.steps,
                min(recipe.batch_size, rows),
                schedule,
                LOSSES.index(recipe.loss),
                recipe.beta,
                randomness.threshold(recipe.dropout),
                1 / (1 - recipe.dropout),
                trained[i],
            )

        self._run_in_threads(train_one, len(weights))
        return trained

    def gradient(
        self, network: Network, weights: Array, examples: Examples, loss: Loss = "squared"
    ) -> tuple[Array, Array]:
        weights = checked_weights(network, weights)
        networks = len(weights)
        x, y, source = checked_examples(network, networks, examples, loss)
        _, rows, targets = y.shape
        kernel = compiled(kernels.gradient, network.activation)
        layout = layout_of(network, for_training=True, skip_idle=self.skip_idle)
        totals, gradients = np.empty(networks), np.empty_like(weights)
        chunks = min(self.threads, networks, 1 + weights.size * rows // MIN_WORK_PER_THREAD)

        def differentiate(chunk: int) -> None:
            start, stop = networks * chunk // chunks, networks * (chunk + 1) // chunks
            kernel(
                layout.table,
                layout.buffer(),
                stop - start,
                weights[start:].ravel(),
                source[start:],
                x.ravel(),
                y.ravel(),
                rows,
                targets,
                LOSSES.index(loss),
                totals[start:],
                gradients[start:].ravel(),
            )

        self._run_in_threads(differentiate, chunks)
        return totals, gradients

    def sample(
        self,
        network: Network,
        weights: Array,
        velocity: Array,
        examples: Examples,
        loss: Loss,
        dynamics: Dynamics,
        trajectories: Trajectories,
    ) -> Path:
        weights = checked_weights(network, weights)
        x, y, source = checked_examples(network, len(weights), examples, loss)
        dynamics, trajectories, path = checked_chains(
            network, len(weights), velocity, loss, dynamics, trajectories
        )
        _, rows, targets = y.shape
        kernel = compiled(chain.sample, network.activation, dynamics.marginalised)
        layout = ChainLayout(network, rows, dynamics.marginalised, self.skip_idle)
        prior_precision = 1 / dynamics.prior_variance

        def sample_one(i: int) -> None:
            kernel(
                layout.table,
                layout.chain_table,
                layout.buffer(),
                x[source[i]].ravel(),
                y[source[i]].ravel(),
                rows,
                targets,
                LOSSES.index(loss),
                prior_precision,
                dynamics.scale[i],
                dynamics.isokinetic,
                dynamics.moving(network),
                -1.0 if dynamics.noise_rate is None else dynamics.noise_rate,
                len(trajectories.steps),
                trajectories.steps,
                trajectories.step_size[i],
                trajectories.persistence[i],
                trajectories.normal[i].ravel(),
                trajectories.gamma[i],
                trajectories.tolerance[i],
                weights[i],
                path.velocity[i],
                path.weights[i].ravel(),
                path.precision[i],
                path.energy_error[i],
                path.step_error[i],
            )

        self._run_in_threads(sample_one, len(weights))
        return path

    def predict(
        self, network: Network, weights: Array, x: Array, masks: Array | None = None
    ) -> Array:
        weights = checked_weights(network, weights)
        networks, hidden = len(weights), (network.depth, network.width)
        x = shaped("x", x, np.float32, networks, None, network.inputs)
        if masks is None:
            masks = np.ones((networks, 1, *hidden), np.float32)
        factors = shaped("masks", masks, np.float32, networks, None, *hidden)
        draws, points = factors.shape[1], x.shape[1]
        kernel = compiled(kernels.predict, network.activation)
        layout = layout_of(network, for_training=False, skip_idle=self.skip_idle)
        outputs = np.empty((networks, draws, points, network.outputs), np.float32)

        def predict_one(i: int) -> None:
            if not np.isfinite(weights[i]).all():
                outputs[i] = np.nan  # an inactive unit must not hide a diverged weight
                return
            order = np.argsort(x[i, :, 0])  # neighbouring points leave the same units inactive
            kernel(
                layout.table,
                layout.buffer(),
                weights[i],
                x[i].ravel(),
                order,
                points,
                factors[i].ravel(),
                draws,
                outputs[i].ravel(),
            )

        self._run_in_threads(predict_one, networks)
        return outputs

    def input_gradient(self, network: Network, weights: Array, x: Array, errors: Array) -> Array:
        weights = checked_weights(network, weights)
        x = shaped("x", x, np.float32, len(weights), None, network.inputs)
        errors = shaped("errors", errors, np.float32, *x.shape[:2], network.outputs)
        layout = layout_of(network, for_training=True, skip_idle=self.skip_idle)
        gradients = np.empty_like(x)
        compiled(kernels.input_gradient, network.activation)(
            layout.table,
            layout.buffer(),
            len(weights),
            weights.ravel(),
            x.ravel(),
            errors.ravel(),
            x.shape[1],
            gradients.ravel(),
        )
        return gradients

    def _run_in_threads(self, task: Callable[[int], None], count: int) -> None:
        if min(self.threads, count) > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(task, range(count)))
        else:
            for i in range(count):
                task(i)
