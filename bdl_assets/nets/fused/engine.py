"""The `Engine` interface over the compiled kernels."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.checks import (
    check_recipe,
    checked_chains,
    checked_examples,
    checked_steps,
    checked_weights,
    shaped,
)
from bdl_assets.nets.descent import Descent, Steps
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.fallbacks import HostLoop
from bdl_assets.nets.fused import adam, chain, kernels
from bdl_assets.nets.fused.compiler import Kernel, compiled
from bdl_assets.nets.fused.descent import BOX_FIELDS, descend
from bdl_assets.nets.fused.layout import ChainLayout, layout_of, skips_in_training
from bdl_assets.nets.fused.losses import LOSSES
from bdl_assets.nets.fused.trainer import KernelTrainer, block_rows
from bdl_assets.nets.loops import Loop, Step
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.perturbation import stride

MIN_WORK_PER_THREAD = 10_000_000  # parameters × rows; less is done before a thread could start
MAX_WORK_PER_CALL = 2_000_000_000  # about a tenth of a second, which Ctrl-C must wait for
_OVERHEAD = 200  # what a row costs in any network, in parameters


def _kernel_for(network: Network, kernel: Kernel, *choices: object) -> Kernel:
    return compiled(kernel, network.activation, network.has_skips, *choices)


@dataclass(frozen=True)
class FusedEngine:
    """Holds no state, so any number of threads may call one engine.

    `skip_idle` leaves units that are zero in a block or group of rows out of the products. It
    changes no result; turn it off to measure dense arithmetic.

    `bfloat16` lets `train` round the factors of the matrices' gradients, where that is faster. Turn
    it off to compare with float32.
    """

    threads: int = 1
    skip_idle: bool = True
    bfloat16: bool = True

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
        check_recipe(recipe, x.shape[1])
        trainer = KernelTrainer(network, recipe, x.shape[1], self.skip_idle, self.bfloat16)
        trained = np.empty_like(weights)

        def train_part(part: slice) -> None:
            trained[part] = trainer.train(weights[part], Examples(x, y, source[part]), keys[part])

        self._in_parts(train_part, weights, recipe.steps * trainer.batch)
        return trained

    def descend(
        self,
        network: Network,
        weights: Array,
        examples: Examples,
        descent: Descent,
        steps: Iterable[Steps],
    ) -> Array:
        weights, loss = checked_weights(network, weights), descent.likelihood.loss
        x, y, source = checked_examples(network, len(weights), examples, loss)
        layout = layout_of(network, for_training=True, skip_idle=self._skips_in_training(network))
        state = np.stack([weights, *np.zeros((2, *weights.shape), np.float32)], axis=1)
        box, attack_steps = descent.box, descent.attack_steps if descent.radius else 0
        radius = descent.radius * box.unit
        boxes = np.stack([box.low, box.high, radius, stride(radius, descent.attack_steps)], -1)
        boxes = shaped("box", boxes, np.float32, len(weights), 1, network.inputs, BOX_FIELDS)

        def descend_part(steps: Steps, part: slice) -> None:
            batch = steps.rows.shape[2]
            _kernel_for(network, descend, descent.adam, block_rows(batch))(
                layout.table,
                layout.buffer(),
                len(source[part]),
                state[part].ravel(),
                source[part],
                x.ravel(),
                y.ravel(),
                *y.shape[1:],
                LOSSES.index(loss),
                len(steps.sizes),
                adam.given_schedule(steps, descent).ravel(),
                steps.sizes,
                batch,
                steps.rows[part].ravel(),
                steps.masks.shape[2],
                steps.masks[part].ravel(),
                1 / (1 - descent.dropout),
                attack_steps,
                boxes[part].ravel(),
                steps.starts[part].ravel(),
            )

        for some in steps:
            some = checked_steps(network, len(weights), x.shape[1], descent, some)
            rows = int(some.sizes.sum()) * (1 + attack_steps)
            self._in_parts(partial(descend_part, some), weights, rows)
        return state[:, 0].copy()

    def gradient(
        self, network: Network, weights: Array, examples: Examples, loss: Loss = "squared"
    ) -> tuple[Array, Array]:
        weights = checked_weights(network, weights)
        networks = len(weights)
        x, y, source = checked_examples(network, networks, examples, loss)
        _, rows, targets = y.shape
        kernel = _kernel_for(network, kernels.gradient)
        layout = layout_of(network, for_training=True, skip_idle=self._skips_in_training(network))
        totals, gradients = np.empty(networks), np.empty_like(weights)

        def differentiate(part: slice) -> None:
            kernel(
                layout.table,
                layout.buffer(),
                len(source[part]),
                weights[part].ravel(),
                source[part],
                x.ravel(),
                y.ravel(),
                rows,
                targets,
                LOSSES.index(loss),
                totals[part],
                gradients[part].ravel(),
            )

        self._in_parts(differentiate, weights, rows)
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
        kernel = _kernel_for(network, chain.sample, dynamics.marginalised)
        layout = ChainLayout(network, rows, dynamics.marginalised, self._skips_in_training(network))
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
                prior_precision[i],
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
        kernel = _kernel_for(network, kernels.predict)
        layout = layout_of(network, for_training=False, skip_idle=self.skip_idle)
        outputs = np.empty((networks, draws, points, network.outputs), np.float32)

        order = np.argsort(x[..., 0])  # neighbouring points leave the same units inactive

        def predict_part(part: slice) -> None:
            kernel(
                layout.table,
                layout.buffer(),
                len(order[part]),
                weights[part].ravel(),
                x[part].ravel(),
                order[part].ravel(),
                points,
                factors[part].ravel(),
                draws,
                outputs[part].ravel(),
            )

        self._in_parts(predict_part, weights, draws * points)
        outputs[~np.isfinite(weights).all(axis=1)] = np.nan  # ReLU must not hide a diverged weight
        return outputs

    def input_gradient(self, network: Network, weights: Array, x: Array, errors: Array) -> Array:
        weights = checked_weights(network, weights)
        x = shaped("x", x, np.float32, len(weights), None, network.inputs)
        errors = shaped("errors", errors, np.float32, *x.shape[:2], network.outputs)
        layout = layout_of(network, for_training=True, skip_idle=self.skip_idle)
        gradients = np.empty_like(x)
        _kernel_for(network, kernels.input_gradient)(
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

    def loop(self, network: Network, loss: Loss, step: Step) -> Loop:
        return HostLoop(self, network, loss, step)

    def _skips_in_training(self, network: Network) -> bool:
        return self.skip_idle and skips_in_training(network)

    def _in_parts(self, task: Callable[[slice], None], weights: Array, rows: int) -> None:
        """A call takes many networks, since each return to Python waits for the GIL."""
        networks, work = len(weights), (weights.size + _OVERHEAD * len(weights)) * rows
        shared = min(self.threads, 1 + work // MIN_WORK_PER_THREAD)
        parts = min(networks, shared * (1 + work // (shared * MAX_WORK_PER_CALL)))
        self._run_in_threads(
            lambda i: task(slice(networks * i // parts, networks * (i + 1) // parts)), parts
        )

    def _run_in_threads(self, task: Callable[[int], None], count: int) -> None:
        if min(self.threads, count) > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(task, range(count)))
        else:
            for i in range(count):
                task(i)
