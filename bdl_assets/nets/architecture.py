"""The shape of a network, and where each layer lies in its flat weights."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from bdl_assets.core.arrays import Array

Activation = Literal["relu", "silu", "tanh"]
_NO_ARCHITECTURE_KEY = "none"


@dataclass(frozen=True, order=True)
class Architecture:
    """A cell of a study's grid. Depth counts hidden layers."""

    width: int
    depth: int

    @cached_property
    def key(self) -> str:
        return f"w{self.width:04d}-d{self.depth:02d}" if self.width else _NO_ARCHITECTURE_KEY

    @classmethod
    def of_row(cls, width: int | None, depth: int | None) -> Self:
        """The tables have NULL for a method without an architecture."""
        return cls(width or 0, depth or 0)

    @classmethod
    def parse(cls, key: str) -> Self:
        if key == _NO_ARCHITECTURE_KEY:
            return cls(0, 0)
        match = re.fullmatch(r"w(\d+)-d(\d+)", key)
        if match is None:
            raise ValueError(f"{key!r} is not an architecture such as w0040-d03")
        return cls(int(match[1]), int(match[2]))


NO_ARCHITECTURE = Architecture(0, 0)  # the one place of a method that takes no width or depth


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron; at depth 0, a linear model.

    Flat weights hold, layer after layer, the matrix [fan_in, fan_out] and then the bias.

    In a residual network, each hidden layer after the first adds its activations, times
    `branch_scale`, to the values of the layer below. Dropout masks what the next matrix reads, and
    never what a skip connection carries.
    """

    width: int
    depth: int
    inputs: int = 1
    outputs: int = 1
    activation: Activation = "relu"
    residual: bool = False

    @property
    def has_skips(self) -> bool:
        return self.residual and self.depth > 1

    @property
    def branch_scale(self) -> float:
        """The branches' factors sum to 1, so that the output keeps its scale at any depth."""
        return 1 / (self.depth - 1)

    def skips(self, layer: int) -> bool:
        """Whether a skip connection goes around this layer. The first is number 0."""
        return self.residual and 0 < layer < self.depth

    def hidden_values(self, layer: int, below: Any, activations: Any) -> Any:
        """A hidden layer's values before dropout, in NumPy or torch."""
        return below + self.branch_scale * activations if self.skips(layer) else activations

    @property
    def layers(self) -> list[tuple[int, int]]:
        """Each layer's fan-in and fan-out."""
        return list(pairwise([self.inputs, *[self.width] * self.depth, self.outputs]))

    @property
    def parameters(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in self.layers)

    def unflatten(self, weights: Array) -> list[tuple[Array, Array]]:
        """Views of [..., parameter] as each layer's [..., fan_in, fan_out] and [..., fan_out]."""
        views, start = [], 0
        for fan_in, fan_out in self.layers:
            end = start + fan_in * fan_out
            matrix = weights[..., start:end].reshape(*weights.shape[:-1], fan_in, fan_out)
            views.append((matrix, weights[..., end : end + fan_out]))
            start = end + fan_out
        return views

    def blocks(self, weights: Array) -> Iterator[tuple[Array, int | None]]:
        """Views [..., weight] of each matrix with its fan-in, and of each bias with None."""
        start = 0
        for fan_in, fan_out in self.layers:
            end = start + fan_in * fan_out
            yield weights[..., start:end], fan_in
            yield weights[..., end : (start := end + fan_out)], None

    def weight_factors(self, masks: Array) -> Array:
        """Masks on hidden units, [..., depth, width], as factors on the weights that leave them."""
        factors = np.ones((*masks.shape[:-2], self.parameters), np.float32)
        for layer, (matrix, _) in enumerate(self.unflatten(factors)[1:]):
            matrix[:] = masks[..., layer, :, None]
        return factors
