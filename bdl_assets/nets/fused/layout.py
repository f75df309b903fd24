"""Where everything lies in the one buffer that a kernel works in.

A matrix is stored as [panel of inputs][output][input of the panel], padded with zeros, so that
4 × 4 weights fill a cache line. Activations and their errors are [unit][row of the block]. An error
is the loss's gradient with respect to a unit's weighted sum.
"""

from typing import Any, NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.target import BLOCK, LINE, PANEL

PAGE = 1024  # floats


class BufferPlan(NamedTuple):
    """Sizes, then offsets in floats. They are integers here and run-time values in a kernel."""

    width: Any
    depth: Any
    inputs: Any
    outputs: Any
    parameters: Any
    skip_idle: Any
    to_gradient: Any  # the distance from a weight to its gradient
    to_mean: Any  # from a weight to Adam's first moment
    to_square: Any  # from a weight to Adam's second moment
    panel: Any  # scratch space for one panel's gradient, or for its transposed weights
    features: Any  # the network's inputs, [unit][row] like the next three
    results: Any  # the network's outputs
    errors: Any  # the loss's gradient in the outputs
    targets: Any
    row_factors: Any  # of the dropout masks, like the next; see `randomness.factor`
    unit_factors: Any
    to_derivative: Any = 0  # from an activation to its derivative
    active: Any = 0  # the list of units that a dense product runs over
    ones: Any = 0  # the constant input that a sparse layer's bias multiplies


class Layer(NamedTuple):
    """Sizes, then offsets in floats."""

    fan_in: Any
    fan_out: Any
    flat: Any  # the layer's offset in the caller's flat weights
    matrix: Any
    bias: Any
    below: Any  # the layer's inputs
    above: Any  # the layer's outputs
    errors_below: Any
    errors_above: Any


def padded(size: Any, multiple: int = PANEL) -> Any:
    return (size + (multiple - 1)) // multiple * multiple


class Buffer:
    """The table that a kernel reads, a BufferPlan and then each Layer, and the buffer's size."""

    size = 0

    def _tabulate(
        self,
        network: Network,
        plan: BufferPlan,
        matrices: list[tuple[int, int]],
        units: list[int],
        errors: list[int],
    ) -> None:
        table, flat = [*plan], 0
        for i, (fan_in, fan_out) in enumerate(network.layers):
            matrix, bias = matrices[i]
            table += Layer(
                fan_in=fan_in,
                fan_out=fan_out,
                flat=flat,
                matrix=matrix,
                bias=bias,
                below=units[i],
                above=units[i + 1],
                errors_below=errors[i],
                errors_above=errors[i + 1],
            )
            flat += (fan_in + 1) * fan_out
        self.table = np.array(table, np.int64)

    def buffer(self) -> Array:
        """Zeros, with room for the kernel to start on a cache line."""
        return np.zeros(self.size + LINE, np.float32)

    def _allocate(self, floats: int) -> int:
        start = self.size
        self.size += padded(floats, LINE)
        return start

    def _allocate_units(self, count: int) -> int:
        return self._allocate(padded(count) * BLOCK)

    def _repeat(self, copies: int) -> int:
        """Make room for copies of all that is allocated so far. Returns their distance apart."""
        # Arrays that are read in step must not lie whole pages apart, or they share cache sets.
        stride = padded(self.size, PAGE) + PAGE // 4 + LINE
        self.size = stride * copies
        return stride


class DenseLayout(Buffer):
    def __init__(self, network: Network, for_training: bool, skip_idle: bool) -> None:
        depth, width = network.depth, network.width
        matrices = [
            (self._allocate(padded(fan_in) * padded(fan_out)), self._allocate(fan_out))
            for fan_in, fan_out in network.layers
        ]
        stride = self._repeat(4 if for_training else 1)

        start = self.size
        inputs = self._allocate_units(network.inputs)
        outputs = self._allocate_units(network.outputs)
        hidden = [self._allocate_units(width) for _ in range(depth if for_training else 2)]
        units = [inputs, *(hidden[i % len(hidden)] for i in range(depth)), outputs]
        to_derivative = self._allocate(self.size - start) - start
        spare = [self._allocate_units(padded(width, LINE)) for _ in range(2)]
        errors = [self._allocate_units(network.inputs), *(spare[i % 2] for i in range(depth))]
        errors.append(self._allocate_units(padded(network.outputs, LINE)))

        widest = padded(max(width, network.inputs, network.outputs), LINE)
        plan = BufferPlan(
            width=width,
            depth=depth,
            inputs=network.inputs,
            outputs=network.outputs,
            parameters=network.parameters,
            skip_idle=skip_idle,
            to_gradient=stride,
            to_mean=2 * stride,
            to_square=3 * stride,
            to_derivative=to_derivative,
            panel=self._allocate(PANEL * widest),
            features=inputs,
            results=outputs,
            errors=errors[-1],
            targets=self._allocate_units(network.outputs),
            active=self._allocate(2 * widest),
            row_factors=self._allocate(BLOCK),
            unit_factors=self._allocate(depth * width + LINE),
        )
        self._tabulate(network, plan, matrices, units, errors)
