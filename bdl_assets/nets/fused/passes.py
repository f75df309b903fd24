"""One block of rows through the network: the forward and backward passes."""

from collections.abc import Callable, Iterator

from bdl_assets.nets.fused.control import loop, when, where
from bdl_assets.nets.fused.layout import Layer, padded
from bdl_assets.nets.fused.maths import activate
from bdl_assets.nets.fused.products import DenseProduct, bias_gradient, panel_gradient
from bdl_assets.nets.fused.target import BLOCK, LINE, PANEL
from bdl_assets.nets.fused.values import Operand, Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace, input_offset

Mask = Callable[[Value, Value, Value], Value]
"""(unit counted through all hidden layers, first row, vector) -> the vector after dropout."""

GradientSink = Callable[[Value, Value, Iterator[tuple[Value, Value]]], None]
"""Takes a run of weights, as its offset and length, and the (offset, vector)s of its gradient."""


def unmasked(unit: Value, row: Value, vector: Value) -> Value:
    return vector


def forward(work: Workspace, mask: Mask, for_training: bool) -> None:
    forward_hidden(work, mask, for_training)
    last = work.layer(work.plan.depth)
    for unit, row, z in _weighted_sums(work, last):
        work.memory.store(last.above + unit * BLOCK + row, z)


def forward_hidden(work: Workspace, mask: Mask, for_training: bool) -> None:
    memory, plan = work.memory, work.plan
    for number in loop(plan.depth):
        layer = work.layer(number)
        for unit, row, z in _weighted_sums(work, layer):
            value, derivative = activate(work.activation, z)
            offset, hidden_unit = layer.above + unit * BLOCK + row, number * plan.width + unit
            memory.store(offset, mask(hidden_unit, row, value))
            if for_training and derivative is not None:
                memory.store(offset + plan.to_derivative, mask(hidden_unit, row, derivative))


def backward(work: Workspace, scale: Operand, sink: GradientSink, skipped: int = 0) -> None:
    """Backpropagate, and pass each panel's gradient to the sink. `scale` is dropout's 1/(1 − p).

    The errors have already passed through a panel when the sink gets it, so the sink may update
    its weights while they are still in the cache. It starts beneath the `skipped` last layers.
    """
    memory, plan = work.memory, work.plan
    for number in loop(plan.depth + (1 - skipped)):
        from_top = number + skipped
        layer = work.layer(plan.depth - from_top)
        errors, outputs = memory + layer.errors_above, padded(layer.fan_out)
        product = DenseProduct(work, errors, layer.fan_out, lambda unit: unit * PANEL)
        for first in loop(layer.fan_in, PANEL):
            panel, inputs = layer.matrix + first * outputs, memory + (layer.below + first * BLOCK)
            with when(from_top < plan.depth):
                for i, row, error in product.panel(memory + panel, stride=1):
                    offset = i * BLOCK + row
                    error = times_derivative(work, inputs + offset, error, scale)
                    memory.store(layer.errors_below + first * BLOCK + offset, error)
            sink(panel, outputs * PANEL, panel_gradient(inputs, errors, outputs))
        sink(layer.bias, layer.fan_out, bias_gradient(errors, layer.fan_out))


def backward_to_inputs(work: Workspace) -> None:
    """Backpropagate without weight gradients, down to the first layer's `errors_below`."""
    memory, plan = work.memory, work.plan
    for from_top in loop(plan.depth + 1):
        layer = work.layer(plan.depth - from_top)
        errors, outputs = memory + layer.errors_above, padded(layer.fan_out)
        product = DenseProduct(work, errors, layer.fan_out, lambda unit: unit * PANEL)
        for first in loop(layer.fan_in, PANEL):
            for i, row, error in product.panel(memory + (layer.matrix + first * outputs), stride=1):
                offset = (first + i) * BLOCK + row
                hidden = times_derivative(work, memory + (layer.below + offset), error, 1.0)
                memory.store(
                    layer.errors_below + offset, where(from_top < plan.depth, hidden, error)
                )


def times_derivative(work: Workspace, units: Pointer, error: Value, scale: Operand) -> Value:
    """An error times the activation's derivative."""
    if work.activation == "relu":
        return where(units.load(0).equals(0.0), 0.0, error * scale)
    return error * units.load(work.plan.to_derivative)


def _weighted_sums(work: Workspace, layer: Layer) -> Iterator[tuple[Value, Value, Value]]:
    memory = work.memory
    product = DenseProduct(
        work, memory + layer.below, layer.fan_in, lambda i: input_offset(layer, i)
    )
    for first in loop(layer.fan_out, PANEL):
        weights, bias = memory + (layer.matrix + first * PANEL), memory + (layer.bias + first)
        for i, row, z in product.panel(weights, PANEL, bias, ahead=LINE):
            yield first + i, row, z
