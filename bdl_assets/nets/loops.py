"""Loops whose step is written once, and runs in NumPy or, without leaving it, on torch's device.

A step finds its arrays by name, and changes them in place. It may use only what NumPy and torch
share. A GPU records it once and replays it, so it can neither read a value nor keep Python state.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network

if TYPE_CHECKING:
    from bdl_assets.nets.engine import Engine, Loss


class Passes(Protocol):
    """Weights are [set, copy, parameter], and the copies share their x, [set, row, input]."""

    def gradient(self, weights: Any, x: Any, y: Any) -> tuple[Any, Any]:
        """The loss summed over the rows, float64 [set, copy], and its gradient."""

    def outputs(self, weights: Any, x: Any) -> Any:
        """[set, copy, row, output]"""

    def input_gradient(self, weights: Any, x: Any, errors: Any) -> Any:
        """The gradient of Σ errors × outputs in x, for each copy: [set, copy, row, input]."""


Step = Callable[[Passes, SimpleNamespace], None]
Arrays = Mapping[str, Any]


class Loop(Protocol):
    def __call__(self, state: Arrays, given: Iterable[Arrays]) -> None:
        """A step for each of `given`, which sees those arrays beside the state that it changes."""


@dataclass(frozen=True)
class HostLoop:
    """The `Loop` and the `Passes` of an engine that computes where NumPy does."""

    engine: "Engine"
    network: Network
    loss: "Loss"
    step: Step

    def __call__(self, state: Arrays, given: Iterable[Arrays]) -> None:
        for arrays in given:
            self.step(self, SimpleNamespace(**state, **arrays))

    def gradient(self, weights: Array, x: Array, y: Array) -> tuple[Array, Array]:
        from bdl_assets.nets.engine import Examples

        examples = Examples(x, y, np.arange(len(x)).repeat(weights.shape[1]))
        total, gradient = self.engine.gradient(self.network, _flat(weights), examples, self.loss)
        return total.reshape(weights.shape[:2]), gradient.reshape(weights.shape)

    def outputs(self, weights: Array, x: Array) -> Array:
        outputs = self.engine.predict(self.network, _flat(weights), x.repeat(weights.shape[1], 0))
        return outputs.reshape(*weights.shape[:2], *outputs.shape[2:])

    def input_gradient(self, weights: Array, x: Array, errors: Array) -> Array:
        inputs = x.repeat(weights.shape[1], 0)
        gradient = self.engine.input_gradient(self.network, _flat(weights), inputs, _flat(errors))
        return gradient.reshape(*weights.shape[:2], *x.shape[1:])


def _flat(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])
