"""The matrix products over active units, on tiles that stay in registers."""

import math
from collections.abc import Iterator

from bdl_assets.nets.fused.control import Variable, in_register, loop, prefetch, set_bits, when
from bdl_assets.nets.fused.lanes import transposed
from bdl_assets.nets.fused.layout import Layer
from bdl_assets.nets.fused.maths import fma, zeros
from bdl_assets.nets.fused.sparse.blocks import PITCH, Block
from bdl_assets.nets.fused.sparse.layout import panel_offset, panels
from bdl_assets.nets.fused.target import GROUP, LANES, LINE, PANEL_VECTORS, TILE
from bdl_assets.nets.fused.values import Pointer, Value, splat


def specialised(size: Value) -> Iterator[int]:
    """A panel's size as a Python number: the loop's body is compiled for each possible size."""
    for candidate in range(LANES, PANEL_VECTORS * LANES + 1, LANES):
        with when(size.equals(candidate)):
            yield candidate


def product(
    values: Pointer, active: Block, weights: Pointer, size: int, bias: Pointer | None = None
) -> Iterator[tuple[Value, Value]]:
    """(offset, vector) of a block's values times a panel of weights, [unit][size]."""
    fetched = Variable(0)
    for outputs, group in _tiles(size, active.groups):
        start = group * (GROUP * LANES)
        initial = [zeros() if bias is None else bias.load(j) for j in outputs]
        tile = [[Variable(vector) for vector in initial] for _ in range(GROUP)]
        for unit, offset in active.active_units(group):
            vectors = [(weights + unit * size).load(j) for j in outputs]
            if bias is not None:  # the next panel follows it
                prefetch(bias + fetched.value, cache=2)
                fetched.value += LINE
            for row, sums in enumerate(tile):
                value = splat((values + start + offset)[row * LANES])
                for vector, total in zip(vectors, sums, strict=True):
                    total.value = fma(value, vector, total.value)
        for row, sums in enumerate(tile):
            for j, total in zip(outputs, sums, strict=True):
                yield start + (j * PITCH + row * LANES), total.value


def _tiles(size: int, groups: Value) -> Iterator[tuple[range, Value]]:
    """Even parts of a panel that fit the registers, each with every group of rows."""
    each = LANES * math.ceil(size / LANES / math.ceil(size / LANES / TILE))
    for first in range(0, size, each):
        for group in loop(groups):
            yield range(first, min(first + each, size), LANES), group


def unit_gradient(column: Pointer, groups: Value, errors: Pointer, size: int) -> list[Value]:
    """The gradient of one input's weights in a panel, from the groups in which it is active."""
    outputs = range(0, size, LANES)
    # Even and odd rows are summed apart, so that a multiply-add need not wait for the last.
    halves = [[Variable(zeros()) for _ in outputs] for _ in range(2)]
    for group in set_bits(groups):
        start = group * (GROUP * LANES)
        values, above = column + start, in_register(errors + start)
        for row in range(GROUP):
            value = splat(values[row * LANES])
            for j, total in zip(outputs, halves[row % 2], strict=True):
                total.value = fma(value, above.load(j * PITCH + row * LANES), total.value)
    return [even.value + odd.value for even, odd in zip(*halves, strict=True)]


def transpose(memory: Pointer, layer: Layer, first: Value, size: Value, target: Pointer) -> None:
    """Copy the weights of `size` inputs to a panel, [output][input]."""
    for start, length in panels(layer.fan_out):
        source = memory + (panel_offset(layer, start) + first * length)
        for i in loop(size, LANES):
            for j in loop(length, LANES):
                next_rows = source + ((i + LANES) * length + j * LANES)
                for k in range(0, LANES * LANES, LINE):
                    prefetch(next_rows + k)
                square = [row.load(0) for row in _rows(source + (i * length + j), length)]
                rows = _rows(target + ((start + j) * size + i), size)
                for row, vector in zip(rows, transposed(square), strict=True):
                    row.store(0, vector)


def _rows(row: Pointer, stride: Value) -> Iterator[Pointer]:
    """Each row's address. Without `in_register`, LLVM keeps them all and runs out of registers."""
    for _ in range(LANES):
        yield row
        row = in_register(row + stride)
