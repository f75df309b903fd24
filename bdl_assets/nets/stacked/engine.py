"""The `Engine` interface over stacks of networks."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.checks import (
    check_recipe,
    checked_chains,
    checked_examples,
    checked_weights,
    shaped,
)
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.fallbacks import descend_in_a_loop
from bdl_assets.nets.loops import Loop, Step
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.normals import are_keys
from bdl_assets.nets.randomness import key_halves, order_bits
from bdl_assets.nets.stacked import training
from bdl_assets.nets.stacked.chains import ChainStack
from bdl_assets.nets.stacked.device import in_stacks, on_device
from bdl_assets.nets.stacked.loop import DeviceLoop
from bdl_assets.nets.stacked.schedule import STEPS_PER_REFILL
from bdl_assets.nets.stacked.stack import Stack
from bdl_assets.nets.stacked.training import output_errors, summed_loss
from bdl_assets.nets.stacked.warm_up import warm_up
from bdl_assets.nets.startup import once

ACTIVATIONS_AT_ONCE = 2**22  # of one network; beyond this, the rows pass in chunks
# A sampler calls `sample` once for each sample of its warmup. So the last stack of chains stays,
# with its graph, until another is needed or new networks are trained. `on_device` guards it.
_last_chains: dict[Hashable, ChainStack] = {}


@dataclass(frozen=True)
class TorchEngine:
    """The size of a stack may change the order of a sum, and so a result's last bits."""

    device: str = "cpu"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise InputError(f"The torch engine runs on cpu, cuda or cuda:N, not {self.device!r}.")

    @property
    def name(self) -> str:
        return "torch"

    def train(
        self, network: Network, weights: Array, examples: Examples, keys: Array, recipe: Recipe
    ) -> Array:
        weights = checked_weights(network, weights)
        x, y, source = checked_examples(network, len(weights), examples, recipe.loss)
        keys = shaped("keys", keys, np.uint64, len(weights))
        rows = x.shape[1]
        check_recipe(recipe, rows)
        halves = key_halves(keys).view(np.int32)
        trained = np.empty_like(weights)

        def work(part: slice) -> None:
            _last_chains.clear()
            stack = Stack.of(network, self._tensor(weights[part]))
            data = x[source[part]], y[source[part]], halves[part]
            inputs, targets, key = map(self._tensor, data)
            training.train(stack, inputs, targets, key, recipe)
            trained[part] = stack.by_network().cpu().numpy()

        batch = min(recipe.batch_size, rows)
        shuffled = (2 + STEPS_PER_REFILL * batch // rows) * 2 ** order_bits(rows)
        tables = 10 * shuffled + 4 * STEPS_PER_REFILL * (2 * batch + _units(network))
        data = rows * (network.inputs + network.outputs)
        floats = 5 * network.parameters + 5 * batch * _units(network) + tables + data
        self._in_stacks(work, len(weights), floats)
        return trained

    descend = descend_in_a_loop

    def loop(self, network: Network, loss: Loss, step: Step) -> Loop:
        return DeviceLoop(network, loss, step, self._ready_device())

    def gradient(
        self, network: Network, weights: Array, examples: Examples, loss: Loss = "squared"
    ) -> tuple[Array, Array]:
        weights = checked_weights(network, weights)
        x, y, source = checked_examples(network, len(weights), examples, loss)
        totals, gradients = np.empty(len(weights)), np.empty_like(weights)
        rows, chunk_size = x.shape[1], max(1, ACTIVATIONS_AT_ONCE // _units(network))

        def work(part: slice) -> None:
            stack = Stack.of(network, self._tensor(weights[part]))
            chunk_gradient, gradient_sum = stack.zeros(), stack.zeros()
            totals[part] = 0
            for start in range(0, rows, chunk_size):
                chosen = source[part], slice(start, start + chunk_size)
                inputs, targets = self._tensor(x[chosen]), self._tensor(y[chosen])
                outputs, tape = stack.forward(inputs)
                stack.backward(
                    inputs, None, tape, output_errors(loss, outputs, targets), chunk_gradient
                )
                gradient_sum.flat.add_(chunk_gradient.flat)
                totals[part] += summed_loss(loss, outputs, targets).cpu().numpy()
            gradients[part] = gradient_sum.by_network().cpu().numpy()

        floats = 4 * network.parameters + 4 * min(rows, chunk_size) * _units(network)
        self._in_stacks(work, len(weights), floats)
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
            network,
            len(weights),
            velocity,
            loss,
            dynamics,
            trajectories,
            keyed=are_keys(trajectories.normal),
        )

        def work(part: slice) -> None:
            start, rows = (weights[part], path.velocity[part]), (x[source[part]], y[source[part]])
            kind = self.device, network, loss, dynamics.isokinetic, dynamics.marginalised
            key = kind, rows[0].shape, rows[1].shape, torch.is_inference_mode_enabled()
            chains = _last_chains.pop(key, None)
            _last_chains.clear()
            chains = chains or ChainStack(network, loss, dynamics, torch.device(self.device))
            found = chains.run(start, rows, dynamics, trajectories, part)
            for whole, values in zip(path, [each.cpu().numpy() for each in found], strict=True):
                whole[part] = values
            _last_chains[key] = chains

        floats = (4 * len(trajectories.steps) + 24) * network.parameters
        self._in_stacks(work, len(weights), floats + 12 * x.shape[1] * _units(network))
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
        outputs = np.empty((networks, draws, points, network.outputs), np.float32)
        per_point = max(draws, 1) * max(map(max, network.layers))
        chunk_size = max(1, ACTIVATIONS_AT_ONCE // per_point)

        def work(part: slice) -> None:
            stack = Stack.of(network, self._tensor(weights[part]))
            kept = self._tensor(factors[part])
            for start in range(0, points, chunk_size):
                chunk = slice(start, start + chunk_size)
                drawn = stack.draws(self._tensor(x[part, chunk]), kept)
                outputs[part, :, chunk] = drawn.cpu().numpy()

        floats = 2 * network.parameters + 3 * min(points, chunk_size) * per_point
        self._in_stacks(work, networks, floats + draws * _units(network))
        outputs[~np.isfinite(weights).all(axis=1)] = np.nan  # ReLU must not hide a diverged weight
        return outputs

    def input_gradient(self, network: Network, weights: Array, x: Array, errors: Array) -> Array:
        weights = checked_weights(network, weights)
        x = shaped("x", x, np.float32, len(weights), None, network.inputs)
        errors = shaped("errors", errors, np.float32, *x.shape[:2], network.outputs)
        gradients = np.empty_like(x)

        def work(part: slice) -> None:
            stack = Stack.of(network, self._tensor(weights[part]))
            gradient = stack.input_gradient(self._tensor(x[part]), self._tensor(errors[part]))
            gradients[part] = gradient.cpu().numpy()

        floats = 2 * network.parameters + 4 * x.shape[1] * _units(network)
        self._in_stacks(work, len(weights), floats)
        return gradients

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _in_stacks(self, work: Callable[[slice], None], networks: int, floats_each: int) -> None:
        with on_device(device := self._ready_device()):
            in_stacks(work, networks, 4 * floats_each, device)

    def _ready_device(self) -> torch.device:
        device = torch.device(self.device)
        once(device, lambda: warm_up(device))
        return device


def _units(network: Network) -> int:
    return network.inputs + network.depth * network.width + network.outputs
