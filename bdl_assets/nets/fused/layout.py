"""Where everything lies in the one buffer that a kernel works in.

A matrix is stored as [panel of inputs][output][input of the panel], padded with zeros, so that
4 × 4 weights fill a cache line. Activations and their errors are [unit][row of the block].
"""

from typing import Any, NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.target import BLOCK, LINE, PANEL

PAGE = 1024  # floats


class Plan(NamedTuple):
    """Sizes, then offsets in floats. They are integers here and run-time values in a kernel."""

    width: Any
    depth: Any
    inputs: Any
    outputs: Any
    parameters: Any
    skip_idle: Any
    to_gradient: Any  # from a weight
    to_mean: Any  # from a weight to Adam's first moment
    to_square: Any  # and to its second
    panel: Any  # room for one panel's gradient, or for its weights transposed
    features: Any  # the network's inputs, [unit][row] like the next three
    results: Any  # its outputs
    errors: Any  # and theirs
    targets: Any
    row_factors: Any
    unit_factors: Any
    to_slope: Any = 0  # from an activation
    busy: Any = 0  # the list of units that a dense product runs over
    ones: Any = 0  # the input that a sparse layer's bias multiplies


class Layer(NamedTuple):
    """Sizes, then offsets in floats."""

    fan_in: Any
    fan_out: Any
    flat: Any  # in the caller's weights
    matrix: Any
    bias: Any
    below: Any  # the layer's inputs
    above: Any  # and its outputs
    errors_below: Any
    errors_above: Any


def padded(size: Any, multiple: int = PANEL) -> Any:
    return (size + (multiple - 1)) // multiple * multiple


class Buffer:
    """The table that a kernel reads, a Plan and then each Layer, and the buffer's size."""

    size = 0

    def _tabulate(
        self,
        network: Network,
        plan: Plan,
        matrices: list[tuple[int, int]],
        units: list[int],
        errors: list[int],
    ) -> None:
        table, flat = [*plan], 0
        for i, (fan_in, fan_out) in enumerate(network.layers):
            table += Layer(
                fan_in, fan_out, flat, *matrices[i], units[i], units[i + 1], *errors[i : i + 2]
            )
            flat += (fan_in + 1) * fan_out
        self.table = np.array(table, np.int64)

    def buffer(self) -> Array:
        """Zeros, with room for the kernel to start on a cache line."""
        return np.zeros(self.size + LINE, np.float32)

    def _take(self, floats: int) -> int:
        start = self.size
        self.size += padded(floats, LINE)
        return start

    def _units(self, count: int) -> int:
        return self._take(padded(count) * BLOCK)

    def _repeat(self, copies: int) -> int:
        """Make room for copies of all that is taken, and give the distance between them."""
        # Arrays that are read in step must not lie whole pages apart, or they share cache sets.
        stride = padded(self.size, PAGE) + PAGE // 4 + LINE
        self.size = stride * copies
        return stride


class Layout(Buffer):
    def __init__(self, network: Network, learning: bool, skip_idle: bool) -> None:
        depth, width = network.depth, network.width
        matrices = [
            (self._take(padded(fan_in) * padded(fan_out)), self._take(fan_out))
            for fan_in, fan_out in network.layers
        ]
        stride = self._repeat(4 if learning else 1)

        start = self.size
        inputs, outputs = self._units(network.inputs), self._units(network.outputs)
        hidden = [self._units(width) for _ in range(depth if learning else 2)]
        units = [inputs, *(hidden[i % len(hidden)] for i in range(depth)), outputs]
        to_slope = self._take(self.size - start) - start
        spare = [self._units(padded(width, LINE)) for _ in range(2)]
        errors = [self._units(network.inputs), *(spare[i % 2] for i in range(depth))]
        errors.append(self._units(padded(network.outputs, LINE)))

        widest = padded(max(width, network.inputs, network.outputs), LINE)
        plan = Plan(
            *(width, depth, network.inputs, network.outputs, network.parameters, skip_idle),
            *(stride, 2 * stride, 3 * stride),
            to_slope=to_slope,
            panel=self._take(PANEL * widest),
            features=inputs,
            results=outputs,
            errors=errors[-1],
            targets=self._units(network.outputs),
            busy=self._take(2 * widest),
            row_factors=self._take(BLOCK),
            unit_factors=self._take(depth * width + LINE),
        )
        self._tabulate(network, plan, matrices, units, errors)
