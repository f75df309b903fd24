"""One block of rows forward through the network, and its errors back."""

from collections.abc import Callable, Iterator

from bdl_assets.nets.fused.control import span, when, where
from bdl_assets.nets.fused.layout import Layer, padded
from bdl_assets.nets.fused.maths import activate
from bdl_assets.nets.fused.products import Product, bias_gradient, panel_gradient
from bdl_assets.nets.fused.target import BLOCK, LINE, PANEL
from bdl_assets.nets.fused.values import Operand, Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace, input_offset

Mask = Callable[[Value, Value, Value], Value]
"""(unit counted through all hidden layers, first row, vector) -> the vector after dropout."""

Sink = Callable[[Value, Value, Iterator[tuple[Value, Value]]], None]
"""Takes a run of weights, as its offset and length, and the (offset, vector)s of its gradient."""


def forward(work: Workspace, mask: Mask, learning: bool) -> None:
    memory, plan = work.memory, work.plan
    for number in span(plan.depth):
        layer = work.layer(number)
        for unit, row, z in _weighted_sums(work, layer):
            value, slope = activate(work.activation, z)
            place, counted = layer.above + unit * BLOCK + row, number * plan.width + unit
            memory.store(place, mask(counted, row, value))
            if learning and slope is not None:
                memory.store(place + plan.to_slope, mask(counted, row, slope))
    last = work.layer(plan.depth)
    for unit, row, z in _weighted_sums(work, last):
        memory.store(last.above + unit * BLOCK + row, z)


def backward(work: Workspace, scale: Operand, sink: Sink) -> None:
    """Dropout multiplied kept units by `scale`.

    A panel's weights have served the errors below when the sink gets them, so it may update them
    while they are still in the cache.
    """
    memory, plan = work.memory, work.plan
    for done in span(plan.depth + 1):
        layer = work.layer(plan.depth - done)
        errors, outputs = memory + layer.errors_above, padded(layer.fan_out)
        product = Product(work, errors, layer.fan_out, lambda unit: unit * PANEL)
        for first in span(layer.fan_in, PANEL):
            panel, inputs = layer.matrix + first * outputs, memory + (layer.below + first * BLOCK)
            with when(done < plan.depth):
                for i, row, error in product.panel(memory + panel, stride=1):
                    place = i * BLOCK + row
                    error = _through(work, inputs + place, error, scale)
                    memory.store(layer.errors_below + first * BLOCK + place, error)
            sink(panel, outputs * PANEL, panel_gradient(inputs, errors, outputs))
        sink(layer.bias, layer.fan_out, bias_gradient(errors, layer.fan_out))


def backward_to_inputs(work: Workspace) -> None:
    """The errors alone, down to the first layer's `errors_below`."""
    memory, plan = work.memory, work.plan
    for done in span(plan.depth + 1):
        layer = work.layer(plan.depth - done)
        errors, outputs = memory + layer.errors_above, padded(layer.fan_out)
        product = Product(work, errors, layer.fan_out, lambda unit: unit * PANEL)
        for first in span(layer.fan_in, PANEL):
            for i, row, error in product.panel(memory + (layer.matrix + first * outputs), stride=1):
                place = (first + i) * BLOCK + row
                hidden = _through(work, memory + (layer.below + place), error, 1.0)
                memory.store(layer.errors_below + place, where(done < plan.depth, hidden, error))


def _through(work: Workspace, units: Pointer, error: Value, scale: Operand) -> Value:
    """An error times the activation's slope."""
    if work.activation == "relu":
        return where(units.load(0).equals(0.0), 0.0, error * scale)
    return error * units.load(work.plan.to_slope)


def _weighted_sums(work: Workspace, layer: Layer) -> Iterator[tuple[Value, Value, Value]]:
    memory = work.memory
    product = Product(work, memory + layer.below, layer.fan_in, lambda i: input_offset(layer, i))
    for first in span(layer.fan_out, PANEL):
        weights, bias = memory + (layer.matrix + first * PANEL), memory + (layer.bias + first)
        for i, row, z in product.panel(weights, PANEL, bias, ahead=LINE):
            yield first + i, row, z
