"""One block of rows through the network: the sparse forward and backward passes."""

from collections.abc import Iterator

from bdl_assets.nets.fused.adam import Optimiser
from bdl_assets.nets.fused.control import loop, when, where
from bdl_assets.nets.fused.layout import Layer, padded
from bdl_assets.nets.fused.maths import activate
from bdl_assets.nets.fused.passes import Mask
from bdl_assets.nets.fused.sparse.blocks import PITCH, Block, offset_of
from bdl_assets.nets.fused.sparse.layout import panel_offset, panels
from bdl_assets.nets.fused.sparse.products import product, specialised, transpose, unit_gradient
from bdl_assets.nets.fused.target import BLOCK, GROUP, LANES
from bdl_assets.nets.fused.values import WORD, Operand, Pointer, Value, constant
from bdl_assets.nets.fused.workspace import Workspace


def forward(work: Workspace, mask: Mask) -> None:
    memory, plan = work.memory, work.plan
    for by_unit, by_row in _offsets(work, plan.inputs):
        memory[work.layer(0).below + by_row] = memory[plan.features + by_unit]
    for number in loop(plan.depth + 1):
        layer = work.layer(number)
        below = Block(work, layer.below, layer.fan_in)
        below.find_active(plan.skip_idle)
        for first, size in panels(layer.fan_out):
            weights = memory + panel_offset(layer, first)
            above, bias = memory + (layer.above + first * PITCH), weights + layer.fan_in * size
            for length in specialised(size):
                for offset, z in product(below.values, below, weights, length, bias):
                    above.store(offset, z)
        with when(number < plan.depth):
            _activate(work, memory + layer.above, number * plan.width, mask)
    for by_unit, by_row in _offsets(work, plan.outputs):
        memory[plan.results + by_unit] = memory[work.layer(plan.depth).above + by_row]


def backward(work: Workspace, scale: Operand, adam: Optimiser) -> None:
    """`scale` is dropout's 1/(1 − p). An error is zero wherever its unit is."""
    memory, plan = work.memory, work.plan
    last = work.layer(plan.depth)
    for by_unit, by_row in _offsets(work, plan.outputs):
        memory[last.errors_above + by_row] = memory[plan.errors + by_unit]
    Block(work, last.errors_above, plan.outputs).find_active(plan.skip_idle)
    for row in loop(work.count):
        memory[plan.ones + row * LANES] = 1.0
    for from_top in loop(plan.depth + 1):
        layer = work.layer(plan.depth - from_top)
        for first, size in panels(layer.fan_in):
            with when(from_top < plan.depth):
                _backpropagate(work, layer, first, size, scale)
            end = where(first + size < layer.fan_in, first + size, layer.fan_in + 1)
            _update_weights(work, layer, first, end - first, adam)


def _activate(work: Workspace, block: Pointer, first: Value, mask: Mask) -> None:
    for unit in loop(work.plan.width, LANES):
        for start in loop(work.count, GROUP):
            rows = block + (unit * PITCH + start * LANES)
            values = [activate("relu", rows.load(row * LANES))[0] for row in range(GROUP)]
            kept = [mask(first + unit, start + row, value) for row, value in enumerate(values)]
            for row, value in enumerate(kept):
                rows.store(row * LANES, value)


def _backpropagate(
    work: Workspace, layer: Layer, first: Value, size: Value, scale: Operand
) -> None:
    """Write the errors of a panel of inputs."""
    memory, weights = work.memory, work.memory + work.plan.scratch
    transpose(memory, layer, first, size, weights)
    above = Block(work, layer.above, layer.fan_out)
    inputs = memory + (layer.below + first * PITCH)
    errors = memory + (layer.errors_below + first * PITCH)
    for length in specialised(size):
        for offset, error in product(memory + layer.errors_above, above, weights, length):
            errors.store(offset, where(inputs.load(offset).equals(0.0), 0.0, error * scale))


def _update_weights(
    work: Workspace, layer: Layer, first: Value, count: Value, adam: Optimiser
) -> None:
    """Update the weights of some inputs; the input after the last one is the bias."""
    memory = work.memory
    below = Block(work, layer.below, layer.fan_in)
    for start, size in panels(layer.fan_out):
        errors, panel = memory + (layer.errors_above + start * PITCH), panel_offset(layer, start)
        for length in specialised(size):
            for i in loop(count):
                unit = first + i
                bias = unit.equals(layer.fan_in)
                column = memory + where(bias, work.plan.ones, layer.below + offset_of(unit))
                groups = where(
                    bias, ((constant(1) << below.groups) - 1).to(WORD), below.active_groups[unit]
                )
                vectors = unit_gradient(column, groups, errors, length)
                offsets = map(constant, range(0, length, LANES))
                adam(panel + unit * length, list(zip(offsets, vectors, strict=True)))


def _offsets(work: Workspace, units: Value) -> Iterator[tuple[Value, Value]]:
    """Each value's offset in [unit][row], as the losses have it, and in a block."""
    for unit in loop(units):
        for row in loop(padded(work.count, GROUP)):
            yield unit * BLOCK + row, offset_of(unit, row)
