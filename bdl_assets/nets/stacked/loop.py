"""A `loops.Loop` whose arrays stay on the device, and whose step a GPU replays as a graph."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from types import SimpleNamespace

import torch
from torch import Tensor

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.loops import Arrays, Step
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.normals import are_keys
from bdl_assets.nets.stacked.device import from_host, on_device, run_and_record
from bdl_assets.nets.stacked.schedule import drawn_normals
from bdl_assets.nets.stacked.stack import Stack
from bdl_assets.nets.stacked.training import output_errors, summed_loss

Tensors = dict[str, Tensor]


class DeviceLoop:
    """A graph replays fixed addresses, so arrays are copied into tensors that never move.

    Each combination of shapes, such as that of an epoch's short last batch, has a graph of its own.
    """

    def __init__(self, network: Network, loss: Loss, step: Step, device: torch.device) -> None:
        self._network, self._loss, self._step, self._device = network, loss, step, device
        self._tensors: dict[Hashable, Tensor] = {}
        self._replays: dict[Hashable, Callable[[], None]] = {}

    def __call__(self, state: Arrays, given: Iterable[Arrays]) -> None:
        with on_device(self._device), torch.no_grad():
            kept = self._sent(state)
            for arrays in given:
                tensors = kept | self._sent(arrays)
                if (key := tuple(map(id, tensors.values()))) in self._replays:
                    self._replays[key]()
                else:
                    keyed = [name for name, array in arrays.items() if are_keys(array)]
                    step = partial(self._take_step, tensors, keyed)
                    self._replays[key] = run_and_record(step, self._device)
            for name, array in state.items():
                array[...] = kept[name].cpu().numpy()

    def gradient(self, weights: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        stack, x, y = self._stack(weights), _for_each_copy(x, weights), _for_each_copy(y, weights)
        gradient, (outputs, tape) = stack.empty(), stack.forward(x)
        stack.backward(x, None, tape, output_errors(self._loss, outputs, y), gradient)
        total = summed_loss(self._loss, outputs, y)
        return total.view(weights.shape[:2]), gradient.flat.view(weights.shape)

    def outputs(self, weights: Tensor, x: Tensor) -> Tensor:
        outputs, _ = self._stack(weights).forward(_for_each_copy(x, weights))
        return outputs.unflatten(0, weights.shape[:2])

    def input_gradient(self, weights: Tensor, x: Tensor, errors: Tensor) -> Tensor:
        x, errors = _for_each_copy(x, weights), errors.flatten(0, 1).float()
        return self._stack(weights).input_gradient(x, errors).unflatten(0, weights.shape[:2])

    def _take_step(self, tensors: Tensors, keyed: list[str]) -> None:
        normals = {name: drawn_normals(tensors[name], self._network.parameters) for name in keyed}
        self._step(self, SimpleNamespace(**(tensors | normals)))

    def _stack(self, weights: Tensor) -> Stack:
        return Stack(self._network, weights.flatten(0, 1).float().contiguous())

    def _sent(self, arrays: Arrays) -> Tensors:
        """The copies do not wait for the device."""
        tensors = {}
        for name, array in arrays.items():
            values = from_host(array)
            if (key := (name, values.shape, values.dtype)) not in self._tensors:
                self._tensors[key] = torch.empty_like(values, device=self._device)
            tensors[name] = self._tensors[key].copy_(values, non_blocking=True)
        return tensors


def _for_each_copy(rows: Tensor, weights: Tensor) -> Tensor:
    return rows.float()[:, None].expand(-1, weights.shape[1], -1, -1).flatten(0, 1)
