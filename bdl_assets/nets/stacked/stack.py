"""The weights of many networks in one tensor, and the passes through them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from bdl_assets.nets.architecture import Activation, Network

_ACTIVATIONS = {"relu": torch.relu_, "silu": torch.nn.functional.silu, "tanh": torch.tanh_}

Tape = list[tuple[Tensor, Tensor]]  # per hidden layer: z for the derivative, and the output


@dataclass(frozen=True)
class Stack:
    """Ordered by layer and then by network, so that each product's operands are contiguous.

    `flat` may also be contiguous [network, parameter], which saves the copies of a single pass.
    """

    network: Network
    flat: Tensor

    @classmethod
    def of(cls, network: Network, weights: Tensor) -> Self:
        """A copy of [network, parameter]."""
        parts = weights.split(_sizes(network), dim=1)
        return cls(network, torch.cat([part.flatten() for part in parts]))

    def zeros(self) -> "Stack":
        return Stack(self.network, torch.zeros_like(self.flat))

    def empty(self) -> "Stack":
        return Stack(self.network, torch.empty_like(self.flat))

    def by_network(self) -> Tensor:
        return torch.cat([part.flatten(1) for layer in self.layers for part in layer], dim=1)

    @cached_property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Views [network, fan_in, fan_out] and [network, 1, fan_out]."""
        count, sizes = self.flat.numel() // self.network.parameters, _sizes(self.network)
        if self.flat.ndim == 1:
            sizes = [count * size for size in sizes]
        parts = iter(self.flat.split(sizes, dim=-1))
        return [
            (next(parts).view(count, fan_in, fan_out), next(parts).view(count, 1, fan_out))
            for fan_in, fan_out in self.network.layers
        ]

    def forward(self, x: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tape]:
        """[network, row, input] -> [network, row, output]. Masks have the layer first."""
        *hidden, (last_matrix, last_bias) = self.layers
        tape, values = [], x
        for layer, (matrix, bias) in enumerate(hidden):
            z = torch.baddbmm(bias, x, matrix)
            values = self._values(layer, values, z)
            x = values if masks is None else values * masks[layer]
            tape.append((z, x))
        return torch.baddbmm(last_bias, x, last_matrix), tape

    def backward(
        self, x: Tensor, masks: Tensor | None, tape: Tape, errors: Tensor, gradient: "Stack"
    ) -> None:
        """Overwrite `gradient` in place. Autograd would allocate each layer's and need a copy."""
        self._write_gradient(x, tape, self._errors(masks, tape, len(tape), errors), gradient)

    def backward_from_hidden(
        self, x: Tensor, tape: Tape, errors: Tensor, gradient: "Stack"
    ) -> None:
        """The same from a gradient in the last hidden layer's values, for the layers up to it."""
        self._write_gradient(x, tape, self._errors(None, tape, len(tape) - 1, errors), gradient)

    def input_gradient(self, x: Tensor, errors: Tensor) -> Tensor:
        """Backpropagate the outputs' errors to x."""
        _, tape = self.forward(x)
        [(_, errors)] = deque(self._errors(None, tape, len(tape), errors), maxlen=1)
        return torch.bmm(errors, self.layers[0][0].mT)

    def draws(self, x: Tensor, masks: Tensor) -> Tensor:
        """[network, draw, point, output], from masks [network, draw, depth, width]."""
        *hidden, last = self.layers
        values = x = x[:, None]  # the first layer is the same in every draw
        for layer, weights in enumerate(hidden):
            values = self._values(layer, values, _affine(x, *weights))
            x = values * masks[:, :, layer, None]
        return _affine(x, *last).expand(-1, masks.shape[1], -1, -1)

    def _values(self, layer: int, below: Tensor, z: Tensor) -> Tensor:
        return self.network.hidden_values(layer, below, _ACTIVATIONS[self.network.activation](z))

    def _errors(
        self, masks: Tensor | None, tape: Tape, top: int, in_values: Tensor
    ) -> Iterator[tuple[int, Tensor]]:
        """Each layer and the gradient in its weighted sums, from that in the values of `top`."""
        network = self.network
        for layer in range(top, -1, -1):
            errors = in_values
            if layer < network.depth:
                errors = _times_derivative(network.activation, errors, tape[layer][0])
            if network.skips(layer):
                errors *= network.branch_scale
            yield layer, errors
            if layer:
                below = torch.bmm(errors, self.layers[layer][0].mT)
                if masks is not None:
                    below *= masks[layer - 1]
                in_values = below + in_values if network.skips(layer) else below

    @staticmethod
    def _write_gradient(
        x: Tensor, tape: Tape, by_layer: Iterator[tuple[int, Tensor]], gradient: "Stack"
    ) -> None:
        for layer, errors in by_layer:
            matrix_gradient, bias_gradient = gradient.layers[layer]
            torch.bmm((tape[layer - 1][1] if layer else x).mT, errors, out=matrix_gradient)
            torch.sum(errors, dim=1, keepdim=True, out=bias_gradient)


def _sizes(network: Network) -> list[int]:
    return [size for fan_in, fan_out in network.layers for size in (fan_in * fan_out, fan_out)]


def _affine(x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    return torch.baddbmm(bias, x.flatten(1, 2), matrix).unflatten(1, x.shape[1:3])


def _times_derivative(activation: Activation, errors: Tensor, z: Tensor) -> Tensor:
    """Errors times the activation's derivative. ReLU and tanh run in place, so z is their value."""
    if activation == "relu":
        return torch.ops.aten.threshold_backward(errors, z, 0)
    if activation == "tanh":
        return torch.ops.aten.tanh_backward(errors, z)
    return torch.ops.aten.silu_backward(errors, z)
