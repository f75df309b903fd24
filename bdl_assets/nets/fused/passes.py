"""One block of rows through the network: the forward and backward passes."""

from collections.abc import Callable, Iterator
from functools import partial

from bdl_assets.nets.fused.control import interleaved, loop, when, where
from bdl_assets.nets.fused.layout import FEW_UNITS, Layer
from bdl_assets.nets.fused.maths import activate, fma, zeros
from bdl_assets.nets.fused.products import (
    DenseProduct,
    Gradients,
    Sums,
    bias_gradient,
    dot_products,
    outer_products,
    tiles,
)
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE, VECTORS
from bdl_assets.nets.fused.values import REAL, Operand, Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace

Mask = Callable[[Value, Value, Value], Value]
"""(unit counted through all hidden layers, first row, vector) -> the vector after dropout."""

GradientSink = Callable[[Value, Gradients], None]
"""Takes an offset among the weights, and some vectors of the gradient at offsets from there."""


def unmasked(unit: Value, row: Value, vector: Value) -> Value:
    return vector


def forward(work: Workspace, mask: Mask, for_training: bool) -> None:
    forward_hidden(work, mask, for_training)
    memory, last = work.memory, work.layer(work.plan.depth)
    product = DenseProduct(work, memory + last.below, last.fan_in, last.per_input)
    for first in loop(last.fan_out, 2):
        weights, bias = memory + (last.matrix + first * last.per_output), memory + last.bias
        above = memory + (last.above + first * BLOCK)
        for size, applies in ((1, first + 1 >= last.fan_out), (2, first + 1 < last.fan_out)):
            with when(applies):
                for sums in product.sums(size, weights, last.per_output, bias + first):
                    for i, row, z in _with_differences(work, work.plan.depth, above, sums):
                        above.store(row + i * BLOCK, z)


def forward_hidden(work: Workspace, mask: Mask, for_training: bool) -> None:
    memory, plan = work.memory, work.plan
    # Plain ReLU is applied to each tile. The others need more registers than a tile leaves.
    in_tiles = work.activation == "relu" and not work.residual
    for number in loop(plan.depth):
        layer = work.layer(number)
        product = DenseProduct(work, memory + layer.below, layer.fan_in, layer.per_input)
        for first, size in tiles(layer.fan_out):
            weights, bias = memory + (layer.matrix + first), memory + (layer.bias + first)
            above, unit = memory + (layer.above + first * BLOCK), number * plan.width + first
            for sums in product.sums(size, weights, 1, bias, ahead=LINE):
                for i, row, z in _with_differences(work, number, above, sums):
                    value = activate("relu", z, partial(mask, unit + i, row))[0] if in_tiles else z
                    above.store(row + i * BLOCK, value)
        if not in_tiles:
            _activate_layer(work, number, mask, for_training)


def _with_differences(
    work: Workspace, number: Value, above: Pointer, sums: Sums
) -> list[tuple[int, Value, Value]]:
    """A tile's sums, plus those that `first_layer` wrote in their place if this is layer 0."""
    if work.may_have_differences:
        with when(number < work.plan.differenced):
            for i, row, z in sums:
                z.value += above.load(row + i * BLOCK)
    return [(i, row, z.value) for i, row, z in sums]


def _activate_layer(work: Workspace, number: Value, mask: Mask, for_training: bool) -> None:
    """Replace the weighted sums by the units' values, two units at a time."""
    plan, above = work.plan, work.memory + work.layer(number).above
    rows = range(0, min(work.rows, VECTORS * LANES), LANES)
    for first in loop(plan.width, 2):
        for start in loop(work.rows, rows.stop):
            results: list[tuple[Value, Value]] = []  # stored last, so that loads can be shared
            for unit, row in interleaved([(first + i, start + j) for i in (0, 1) for j in rows]):
                at, masked = unit * BLOCK + row, partial(mask, number * plan.width + unit, row)
                if work.residual:
                    value, derivative = activate(work.activation, above.load(at))
                    carried = work.memory + (plan.carried + at)
                    value, derivative = _with_skip(work, number, carried, value, derivative)
                    value = masked(value)
                else:
                    value, derivative = activate(work.activation, above.load(at), masked)
                results.append((at, value))
                if for_training and derivative is not None:
                    results.append((at + plan.to_derivative, derivative))
                    if work.residual:
                        results.append((at + plan.to_mask, masked(zeros() + 1.0)))
            for at, vector in results:
                above.store(at, vector)


def _with_skip(
    work: Workspace, number: Value, carried: Pointer, value: Value, derivative: Value | None
) -> tuple[Value, Value]:
    """As `Network.hidden_values`, with the derivative, which the sum no longer tells for ReLU."""
    if derivative is None:
        derivative = where(value.equals(0.0), 0.0, zeros() + 1.0)
    scale = where(number > 0, 1.0 / (work.plan.depth - 1).to(REAL), 1.0)
    value = fma(value, scale, where(number > 0, carried.load(0), 0.0))
    carried.store(0, value)
    return value, derivative * scale


def backward(work: Workspace, scale: Operand, sink: GradientSink, skipped: int = 0) -> None:
    """Backpropagate, and pass the gradient to the sink. `scale` is dropout's 1/(1 − p).

    The errors have already passed through a layer when the sink gets its gradient, so the sink may
    update the weights. It starts beneath the `skipped` last layers.
    """
    memory, plan = work.memory, work.plan
    for number in loop(plan.depth + (1 - skipped)):
        from_top = number + skipped
        layer = work.layer(plan.depth - from_top)
        with when(from_top < plan.depth):
            for offset, error in _errors_below(work, layer):
                error = through_units(work, layer, offset, error, scale, from_top.equals(0))
                (memory + layer.errors_below).store(offset, error)
        for gradients in _matrix_gradient(work, layer):
            sink(layer.matrix, gradients)
        for gradients in bias_gradient(work, memory + layer.errors_above, layer.fan_out):
            sink(layer.bias, gradients)


def backward_to_inputs(work: Workspace, scale: Operand = 1.0) -> None:
    """Backpropagate without weight gradients, down to the first layer's `errors_below`."""
    memory, plan = work.memory, work.plan
    for from_top in loop(plan.depth + 1):
        layer = work.layer(plan.depth - from_top)
        for offset, error in _errors_below(work, layer):
            hidden = through_units(work, layer, offset, error, scale, from_top.equals(0))
            (memory + layer.errors_below).store(offset, where(from_top < plan.depth, hidden, error))


def through_units(
    work: Workspace, layer: Layer, offset: Value, error: Value, scale: Operand, is_last: Value
) -> Value:
    """From the gradient in a layer's inputs to that in the weighted sums beneath them."""
    units = work.memory + layer.below + offset
    if work.residual:
        carried = work.memory + work.plan.carried + offset
        error = fma(error, units.load(work.plan.to_mask), where(is_last, 0.0, carried.load(0)))
        carried.store(0, error)
    elif work.activation == "relu":
        return where(units.load(0).equals(0.0), 0.0, error * scale)
    return error * units.load(work.plan.to_derivative)


def _errors_below(work: Workspace, layer: Layer) -> Iterator[tuple[Value, Value]]:
    """(offset in a block, vector) of the loss's gradient in the layer's inputs."""
    memory = work.memory
    product = DenseProduct(work, memory + layer.errors_above, layer.fan_out, layer.per_output)
    for first, size in tiles(layer.fan_in):
        weights = memory + (layer.matrix + first * layer.per_input)
        for i, row, error in product.tile(size, weights, layer.per_input):
            yield first * BLOCK + row + i * BLOCK, error


def _matrix_gradient(work: Workspace, layer: Layer) -> Iterator[Gradients]:
    """Transposing the errors pays only in a matrix that has many lines, of whole vectors."""
    inputs, errors = work.memory + layer.below, work.memory + layer.errors_above
    by_output = layer.per_input.equals(1)

    def either(of_inputs: Value, of_outputs: Value) -> tuple[Value, Value]:
        return where(by_output, of_outputs, of_inputs), where(by_output, of_inputs, of_outputs)

    lines, across = either(layer.fan_in, layer.fan_out)
    pitch, _ = either(layer.per_input, layer.per_output)
    small = (lines <= FEW_UNITS) | (pitch < LANES)
    with when(small):
        few, many = (work.memory + offset for offset in either(layer.below, layer.errors_above))
        yield from dot_products(work, few, lines, many, across, pitch)
    with when(small.equals(0)):
        yield from outer_products(work, inputs, layer.fan_in, errors, layer.fan_out, pitch)
