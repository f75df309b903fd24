"""Where everything lies in the buffer.

A matrix is stored as [panel of outputs][input][output of the panel], its bias being the last input.
"""

from collections.abc import Iterator

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.control import loop, where
from bdl_assets.nets.fused.layout import Buffer, BufferPlan, Layer, padded
from bdl_assets.nets.fused.sparse.blocks import block_size
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE, PANEL_VECTORS
from bdl_assets.nets.fused.values import Value
from bdl_assets.nets.fused.workspace import Workspace


def panels(units: Value) -> Iterator[tuple[Value, Value]]:
    """The first unit and the size of each panel: as few panels as possible, of similar sizes."""
    vectors = (units + (LANES - 1)) // LANES
    count = (vectors + (PANEL_VECTORS - 1)) // PANEL_VECTORS
    per_panel, longer = vectors // count, vectors % count
    for i in loop(count):
        first = i * per_panel + where(i < longer, i, longer)
        yield first * LANES, where(i < longer, per_panel + 1, per_panel) * LANES


def panel_offset(layer: Layer, first: Value) -> Value:
    return layer.matrix + first * (layer.fan_in + 1)


class SparseLayout(Buffer):
    def __init__(self, network: Network, skip_idle: bool) -> None:
        depth, width = network.depth, network.width
        matrices = [
            self._allocate((fan_in + 1) * padded(fan_out, LANES))
            for fan_in, fan_out in network.layers
        ]
        self._allocate(LANES * PANEL_VECTORS * LANES)  # padding units read past their panel
        stride = self._repeat(4)
        sizes = [network.inputs, *[width] * depth, network.outputs]
        units = [self._allocate(block_size(size)) for size in sizes]
        spare = [self._allocate(block_size(width)) for _ in range(2)]
        errors = [
            0,
            *(spare[i % 2] for i in range(depth)),
            units[-1],
        ]  # the last overwrite the outputs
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
            floats=None,
            scratch=self._allocate(PANEL_VECTORS * LANES * padded(max(sizes), BLOCK)),
            features=self._allocate_units(network.inputs),
            results=self._allocate_units(network.outputs),
            errors=self._allocate_units(network.outputs),
            targets=self._allocate_units(network.outputs),
            ones=self._allocate(BLOCK * LANES),
            row_factors=self._allocate(BLOCK),
            unit_factors=self._allocate(depth * width + LINE),
        )
        self._tabulate(network, plan, [(matrix, 0, 0, 0) for matrix in matrices], units, errors)


class SparseWorkspace(Workspace):
    def _offsets(self) -> Iterator[tuple[Value, Value]]:
        for number in loop(self.plan.depth + 1):
            layer = self.layer(number)
            for first, size in panels(layer.fan_out):
                left = layer.fan_out - first
                for i in loop(layer.fan_in + 1):
                    in_flat = layer.flat + i * layer.fan_out + first
                    in_buffer = panel_offset(layer, first) + i * size
                    for j in loop(where(left < size, left, size)):
                        yield in_flat + j, in_buffer + j
