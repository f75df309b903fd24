"""Loops whose step is written once, and runs in NumPy or, without leaving it, on torch's device.

A step finds its arrays by name, and changes them in place. It may use only what NumPy and torch
share. A GPU records it once and replays it, so it can neither read a value nor keep Python state.
In the place of the keys of `nets.normals`, it finds the normals that the device drew from them.
"""

from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, Protocol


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
