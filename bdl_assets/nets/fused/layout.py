"""Where everything lies in the one buffer that a kernel works in.

A matrix is stored as [input][output], padded with zeros. A last layer with few outputs would be
mostly padding, and is [output][input]. Activations and their errors are [unit][row of the block].
An error is the loss's gradient with respect to a unit's weighted sum.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.target import BLOCK, LANES, LARGE_TILE, LINE, SMALL_TILE

PAGE = 1024  # floats
FEW_UNITS = 4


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
    floats: Any  # the size of the buffer
    scratch: Any  # for transposed errors or weights
    features: Any  # the network's inputs, [unit][row] like the next three
    results: Any  # the network's outputs
    errors: Any  # the loss's gradient in the outputs
    targets: Any
    row_factors: Any  # of the dropout masks, like the next; see `randomness.factor`
    unit_factors: Any
    to_derivative: Any = 0  # from an activation to its derivative
    to_mask: Any = 0  # from a residual network's unit to the factor that dropout put on it
    carried: Any = 0  # what its skip connections carry: values upwards, and then errors down
    active: Any = 0  # the list of units that a dense product runs over
    corners: Any = 0  # of the ball that an attack on the inputs stays in: all low, then all high
    differenced: Any = 0  # whether a Layer for the inputs given as `differences` follows the last
    to_sums: Any = 0  # from a weight of that Layer to its running sum
    pairs: Any = 0  # a tile's inputs in bfloat16; 0 if the matrices' gradients use float32
    ones: Any = 0  # the constant input that a sparse layer's bias multiplies


class ChainPlan(NamedTuple):
    """What a Markov chain adds to the buffer's plan, as offsets in floats."""

    moving: Any  # the end of the weights that move
    to_velocity: Any  # the distance from a weight, like the next three
    to_scale: Any
    to_prior: Any
    to_saved: Any  # to its value at the start of the trajectory
    to_next_block: Any  # from a unit's value to that in the next block of rows
    # The rest is for a marginalised last layer. All but `response` hold doubles.
    columns: Any  # a block of the regression's inputs and targets
    gram: Any
    swept: Any
    pivot_row: Any
    drawn: Any
    response: Any


class Layer(NamedTuple):
    """Sizes, then offsets in floats."""

    fan_in: Any
    fan_out: Any
    flat: Any  # the layer's offset in the caller's flat weights
    matrix: Any
    bias: Any
    per_input: Any  # the distance between the weights of two consecutive inputs
    per_output: Any
    below: Any  # the layer's inputs
    above: Any  # the layer's outputs
    errors_below: Any
    errors_above: Any


def padded(size: Any, multiple: int = SMALL_TILE) -> Any:
    return (size + (multiple - 1)) // multiple * multiple


class Buffer:
    """The table that a kernel reads, a BufferPlan and then each Layer, and the buffer's size."""

    size = 0

    def _tabulate(
        self,
        network: Network,
        plan: BufferPlan,
        matrices: list[tuple[int, int, int, int]],
        units: list[int],
        errors: list[int],
    ) -> None:
        table, flat = [*plan._replace(floats=self.size)], 0
        for i, (fan_in, fan_out) in enumerate(network.layers):
            matrix, bias, per_input, per_output = matrices[i]
            table += Layer(
                fan_in=fan_in,
                fan_out=fan_out,
                flat=flat,
                matrix=matrix,
                bias=bias,
                per_input=per_input,
                per_output=per_output,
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
        return self._allocate(padded(count, LANES) * BLOCK)

    def _repeat(self, copies: int) -> int:
        """Make room for copies of all that is allocated so far. Returns their distance apart."""
        # Arrays that are read in step must not lie whole pages apart, or they share cache sets.
        stride = padded(self.size, PAGE) + PAGE // 4 + LINE
        self.size = stride * copies
        return stride


class DenseLayout(Buffer):
    def __init__(
        self,
        network: Network,
        for_training: bool,
        skip_idle: bool,
        differenced: int = 0,
        bfloat16: bool = False,
        copies: int = 4,
        kept: int = 1,
    ) -> None:
        """For training it has `copies` of the weights' shape, and the units of `kept` blocks.

        The first layer has `differenced` more inputs, whose weights end the flat ones.
        """
        depth, width = network.depth, network.width
        matrices = [
            self._allocate_layer(fan_in, fan_out, by_output=i == depth and fan_out <= FEW_UNITS)
            for i, (fan_in, fan_out) in enumerate(network.layers)
        ]
        self._ends = matrices[-1][0], self.size  # of the hidden layers' weights, and of all
        first_units = network.layers[0][1]
        if differenced:
            extra = self._allocate_layer(differenced, first_units, by_output=False)
        self._stride = stride = self._repeat(copies + (differenced > 0) if for_training else 1)

        start = self.size
        inputs = self._allocate_units(network.inputs)
        outputs = self._allocate_units(network.outputs)
        hidden = [self._allocate_units(width) for _ in range(depth if for_training else 2)]
        units = [inputs, *(hidden[i % len(hidden)] for i in range(depth)), outputs]
        to_derivative = self._allocate(self.size - start) - start
        to_mask = self._allocate(to_derivative * network.has_skips) - start
        self._block_size = self.size - start
        self._allocate((kept - 1) * self._block_size)
        spare = [self._allocate_units(width) for _ in range(2)]
        errors = [self._allocate_units(network.inputs), *(spare[i % 2] for i in range(depth))]
        errors.append(self._allocate_units(network.outputs))

        widest = padded(max(width, network.inputs, network.outputs), LINE)
        plan = BufferPlan(
            width=width,
            depth=depth,
            inputs=network.inputs,
            outputs=network.outputs,
            parameters=network.parameters + differenced * first_units,
            skip_idle=skip_idle,
            to_gradient=stride,
            to_mean=2 * stride,
            to_square=3 * stride,
            differenced=differenced > 0,
            to_sums=copies * stride,
            to_derivative=to_derivative,
            to_mask=to_mask,
            floats=None,
            scratch=self._allocate_units(max(width, network.outputs)),
            features=inputs,
            results=outputs,
            errors=errors[-1],
            targets=self._allocate_units(network.outputs),
            corners=self._allocate_units(2 * network.inputs * for_training),
            active=self._allocate(2 * widest),
            row_factors=self._allocate(BLOCK),
            unit_factors=self._allocate(depth * width + LINE),
            carried=self._allocate_units(widest * network.has_skips),
            pairs=self._allocate_units(LARGE_TILE) if bfloat16 else 0,
        )
        self._tabulate(network, plan, matrices, units, errors)
        if differenced:
            layer = Layer(
                differenced, first_units, network.parameters, *extra, 0, units[1], 0, errors[1]
            )
            self.table = np.append(self.table, layer)

    def _allocate_layer(
        self, fan_in: int, fan_out: int, by_output: bool
    ) -> tuple[int, int, int, int]:
        """Its `matrix`, `bias`, `per_input` and `per_output`."""
        lines, across = (fan_out, fan_in) if by_output else (fan_in, fan_out)
        pitch = padded(across) if across <= LANES // 2 else padded(across, LANES)
        pitch += LINE * (pitch % (PAGE // 8) == 0)  # or a column would lie in a few cache sets
        matrix, bias = self._allocate(padded(lines) * pitch), self._allocate(fan_out)
        return (matrix, bias, 1, pitch) if by_output else (matrix, bias, pitch, 1)


layout_of = lru_cache(maxsize=256)(DenseLayout)


def skips_in_training(network: Network) -> bool:
    """Only ReLU leaves a unit at zero in all rows, and only a product of two layers gains."""
    return network.activation == "relu" and network.depth > 1


class ChainLayout(DenseLayout):
    """A marginalised last layer needs all rows before any can go back, so their units are kept."""

    def __init__(self, network: Network, rows: int, marginalised: bool, skip_idle: bool) -> None:
        kept = max(1, padded(rows, BLOCK) // BLOCK * marginalised)
        super().__init__(network, True, skip_idle, copies=6, kept=kept)
        pitch = padded(network.width + 2, LANES) * marginalised
        plan = ChainPlan(
            moving=self._ends[0 if marginalised else 1],
            to_velocity=2 * self._stride,
            to_scale=3 * self._stride,
            to_prior=4 * self._stride,
            to_saved=5 * self._stride,
            to_next_block=self._block_size,
            columns=self._allocate(2 * pitch * BLOCK),
            gram=self._allocate(2 * pitch * pitch),
            swept=self._allocate(2 * pitch * pitch),
            pivot_row=self._allocate(2 * pitch),
            drawn=self._allocate(2 * pitch),
            response=self._allocate(pitch * pitch),
        )
        self.chain_table = np.array(plan, np.int64)
