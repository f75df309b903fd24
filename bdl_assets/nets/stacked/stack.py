"""The weights of many networks in one tensor, and the passes through them."""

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
    """Ordered by layer and then by network, so that each product's operands are contiguous."""

    network: Network
    flat: Tensor

    @classmethod
    def of(cls, network: Network, weights: Tensor) -> Self:
        """A copy of [network, parameter]."""
        parts = weights.split(_sizes(network), dim=1)
        return cls(network, torch.cat([part.flatten() for part in parts]))

    def zeros(self) -> "Stack":
        return Stack(self.network, torch.zeros_like(self.flat))

    def by_network(self) -> Tensor:
        return torch.cat([part.flatten(1) for layer in self.layers for part in layer], dim=1)

    @cached_property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Views [network, fan_in, fan_out] and [network, 1, fan_out]."""
        count = len(self.flat) // self.network.parameters
        parts = iter(self.flat.split([count * size for size in _sizes(self.network)]))
        return [
            (next(parts).view(count, fan_in, fan_out), next(parts).view(count, 1, fan_out))
            for fan_in, fan_out in self.network.layers
        ]

    def forward(self, x: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tape]:
        """[network, row, input] -> [network, row, output]. Masks have the layer first."""
        *hidden, (last_matrix, last_bias) = self.layers
        tape = []
        for layer, (matrix, bias) in enumerate(hidden):
            z = torch.baddbmm(bias, x, matrix)
            x = _ACTIVATIONS[self.network.activation](z)
            if masks is not None:
                x = x * masks[layer]
            tape.append((z, x))
        return torch.baddbmm(last_bias, x, last_matrix), tape

    def backward(
        self, x: Tensor, masks: Tensor | None, tape: Tape, errors: Tensor, gradient: "Stack"
    ) -> None:
        """Overwrite `gradient` in place. Autograd would allocate each layer's and need a copy."""
        for layer in reversed(range(len(tape) + 1)):
            z, inputs = tape[layer - 1] if layer else (x, x)
            matrix_gradient, bias_gradient = gradient.layers[layer]
            torch.bmm(inputs.mT, errors, out=matrix_gradient)
            torch.sum(errors, dim=1, keepdim=True, out=bias_gradient)
            if layer:
                errors = torch.bmm(errors, self.layers[layer][0].mT)
                if masks is not None:
                    errors *= masks[layer - 1]
                errors = _times_derivative(self.network.activation, errors, z)

    def backward_from_hidden(
        self, x: Tensor, tape: Tape, errors: Tensor, gradient: "Stack"
    ) -> None:
        """The same from a gradient in the last hidden layer's values, for the layers up to it."""
        errors = _times_derivative(self.network.activation, errors, tape[-1][0])
        self.backward(x, None, tape[:-1], errors, gradient)

    def input_gradient(self, x: Tensor, errors: Tensor) -> Tensor:
        """Backpropagate the outputs' errors to x."""
        _, tape = self.forward(x)
        for (matrix, _), (z, _) in zip(self.layers[:0:-1], tape[::-1], strict=True):
            errors = _times_derivative(self.network.activation, torch.bmm(errors, matrix.mT), z)
        return torch.bmm(errors, self.layers[0][0].mT)

    def draws(self, x: Tensor, masks: Tensor) -> Tensor:
        """[network, draw, point, output], from masks [network, draw, depth, width]."""
        *hidden, last = self.layers
        x = x[:, None]  # the first layer is the same in every draw
        for layer, weights in enumerate(hidden):
            x = _ACTIVATIONS[self.network.activation](_affine(x, *weights))
            x = x * masks[:, :, layer, None]
        return _affine(x, *last).expand(-1, masks.shape[1], -1, -1)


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
