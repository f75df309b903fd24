"""Where everything lies in the buffer.

A matrix is stored as [panel of outputs][input][output of the panel], its bias being the last input.
"""

from collections.abc import Iterator

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.control import span, where
from bdl_assets.nets.fused.layout import Buffer, Layer, Plan, padded
from bdl_assets.nets.fused.sparse.blocks import block_size
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE, WIDEST
from bdl_assets.nets.fused.values import Value
from bdl_assets.nets.fused.workspace import Workspace


def panels(units: Value) -> Iterator[tuple[Value, Value]]:
    """The first unit and the size of each panel: as few and as even as can be."""
    vectors = (units + (LANES - 1)) // LANES
    count = (vectors + (WIDEST - 1)) // WIDEST
    each, longer = vectors // count, vectors % count
    for i in span(count):
        first = i * each + where(i < longer, i, longer)
        yield first * LANES, where(i < longer, each + 1, each) * LANES


def panel_offset(layer: Layer, first: Value) -> Value:
    return layer.matrix + first * (layer.fan_in + 1)


class SparseLayout(Buffer):
    def __init__(self, network: Network, skip_idle: bool) -> None:
        depth, width = network.depth, network.width
        matrices = [
            self._take((fan_in + 1) * padded(fan_out, LANES)) for fan_in, fan_out in network.layers
        ]
        self._take(LANES * WIDEST * LANES)  # padding units read past their panel
        stride = self._repeat(4)
        sizes = [network.inputs, *[width] * depth, network.outputs]
        units = [self._take(block_size(size)) for size in sizes]
        spare = [self._take(block_size(width)) for _ in range(2)]
        errors = [0, *(spare[i % 2] for i in range(depth)), units[-1]]  # over the outputs
        plan = Plan(
            *(width, depth, network.inputs, network.outputs, network.parameters, skip_idle),
            *(stride, 2 * stride, 3 * stride),
            panel=self._take(WIDEST * LANES * padded(max(sizes), BLOCK)),
            features=self._units(network.inputs),
            results=self._units(network.outputs),
            errors=self._units(network.outputs),
            targets=self._units(network.outputs),
            ones=self._take(BLOCK * LANES),
            row_factors=self._take(BLOCK),
            unit_factors=self._take(depth * width + LINE),
        )
        self._tabulate(network, plan, [(matrix, 0) for matrix in matrices], units, errors)


class SparseWorkspace(Workspace):
    def _places(self) -> Iterator[tuple[Value, Value]]:
        for number in span(self.plan.depth + 1):
            layer = self.layer(number)
            for first, size in panels(layer.fan_out):
                left = layer.fan_out - first
                for i in span(layer.fan_in + 1):
                    outside = layer.flat + i * layer.fan_out + first
                    inside = panel_offset(layer, first) + i * size
                    for j in span(where(left < size, left, size)):
                        yield outside + j, inside + j
