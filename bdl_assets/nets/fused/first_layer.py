"""The part of a network's first layer whose inputs are given as `differences`.

Within a run of linked inputs, let S[k] be the sum of the weights of input k and of all after it.
Then x W = (usual + d) S, so a row needs only the lines of S at which d has an entry. In turn, the
gradient of an input's weights is the sum of the gradients of S, from the run's start up to it.
"""

from collections.abc import Iterator

from bdl_assets.nets.fused.adam import Optimiser
from bdl_assets.nets.fused.control import Variable, loop, prefetch, when, where
from bdl_assets.nets.fused.maths import fma, zeros
from bdl_assets.nets.fused.products import transpose_square, write_by_row
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE
from bdl_assets.nets.fused.values import INDEX, Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace

_PANEL_VECTORS = 4
_ROWS_AHEAD = 4  # whose entries are fetched early


class FirstLayer:
    """S and its gradient lie at fixed distances from the weights.

    The dense part has the bias. Its place here holds usual S, and the sum of the rows' errors.
    """

    def __init__(self, work: Workspace, *differences: Pointer) -> None:
        """The pointers are the fields of a `SparseDifferences`."""
        self._work, self._layer = work, work.layer(work.plan.depth + 1)
        self._linked, self._usual, self._starts, self._columns, self._values = differences

    def sum_weights(self) -> None:
        """Write S and usual S, once in a step."""
        memory, layer, to_sums = self._work.memory, self._layer, self._work.plan.to_sums
        for unit in loop(layer.fan_out, LANES):
            total, offset = Variable(zeros()), Variable(zeros())
            for from_end in loop(layer.fan_in):
                k = layer.fan_in - 1 - from_end
                weights = memory + (layer.matrix + k * layer.per_input + unit)
                total.value = fma(total.value, self._linked[k + 1], weights.load(0))
                offset.value = fma(total.value, self._usual[k], offset.value)
                weights.store(to_sums, total.value)
            memory.store(layer.bias + to_sums + unit, offset.value)

    def forward(self, rows: Pointer, count: Value) -> None:
        """Write the weighted sums of `count` rows. The last is repeated to fill the block."""
        work, layer, to_sums = self._work, self._layer, self._work.plan.to_sums
        for weights, bias, by_row, units in self._panels():
            lines = weights + to_sums
            for i in loop(work.rows):
                later = self._starts[rows[_at_most(i + _ROWS_AHEAD, count - 1)].to(INDEX)]
                for entries in (self._columns, self._values):
                    for ahead in (0, LINE):
                        prefetch(entries + later + ahead)
                first, length = self._entries_of(rows[_at_most(i, count - 1)])
                # Entries are taken in pairs, so that a multiply-add need not wait for the last.
                odd = length % 2
                line, value = self._entry(lines, first)
                value = where(odd > 0, value, 0.0)
                halves = (
                    [Variable(bias.load(to_sums + j)) for j in units],
                    [Variable(line.load(j) * value) for j in units],
                )
                for pair in loop(length - odd, 2):
                    for k, sums in enumerate(halves):
                        line, value = self._entry(lines, first + odd + pair + k)
                        for j, total in zip(units, sums, strict=True):
                            total.value = fma(line.load(j), value, total.value)
                for j, one, other in zip(units, *halves, strict=True):
                    by_row.store(j * BLOCK + i * LANES, one.value + other.value)
        for unit in loop(layer.fan_out, LANES):
            for row in loop(work.rows, LANES):
                source = work.memory + (work.plan.scratch + unit * BLOCK + row * LANES)
                target = work.memory + (layer.above + unit * BLOCK + row)
                transpose_square(source, LANES, target, BLOCK)

    def backward(self, rows: Pointer, count: Value) -> None:
        """Add these rows to the sum of the errors, and to the gradient of d S."""
        work, layer, to_gradient = self._work, self._layer, self._work.plan.to_gradient
        write_by_row(work, work.memory + layer.errors_above, layer.fan_out)
        for weights, bias, by_row, units in self._panels():
            sums = [Variable(bias.load(to_gradient + j)) for j in units]
            for i in loop(count):
                errors = [by_row.load(j * BLOCK + i * LANES) for j in units]
                for total, error in zip(sums, errors, strict=True):
                    total.value += error
                first, length = self._entries_of(rows[i])
                for entry in loop(length):
                    line, value = self._entry(weights + to_gradient, first + entry)
                    for j, error in zip(units, errors, strict=True):
                        line.store(j, fma(error, value, line.load(j)))
            for j, total in zip(units, sums, strict=True):
                bias.store(to_gradient + j, total.value)

    def update(self, adam: Optimiser) -> None:
        """Update the weights after a batch's last block, and clear the sums of `backward`."""
        memory, layer, to_gradient = self._work.memory, self._layer, self._work.plan.to_gradient
        update = adam.updater()
        for unit in loop(layer.fan_out, LANES):
            errors, gradient = memory.load(layer.bias + to_gradient + unit), Variable(zeros())
            memory.store(layer.bias + to_gradient + unit, 0.0)
            for k in loop(layer.fan_in):
                weights = memory + (layer.matrix + k * layer.per_input + unit)
                own = fma(errors, self._usual[k], weights.load(to_gradient))
                gradient.value = fma(gradient.value, self._linked[k], own)
                weights.store(to_gradient, 0.0)
                update(weights, gradient.value)

    def _panels(self) -> Iterator[tuple[Pointer, Pointer, Pointer, range]]:
        """The weights, bias and scratch space of some units, and the offsets of their vectors."""
        memory, layer = self._work.memory, self._layer
        for first in loop(layer.fan_out, _PANEL_VECTORS * LANES):
            vectors = _at_most((layer.fan_out - first + (LANES - 1)) // LANES, _PANEL_VECTORS)
            weights, bias = memory + (layer.matrix + first), memory + (layer.bias + first)
            by_row = memory + (self._work.plan.scratch + first * BLOCK)
            for size in range(1, _PANEL_VECTORS + 1):
                with when(vectors.equals(size)):
                    yield weights, bias, by_row, range(0, size * LANES, LANES)

    def _entries_of(self, row: Value) -> tuple[Value, Value]:
        """The first, and their number."""
        first = self._starts[row.to(INDEX)]
        return first, self._starts[row.to(INDEX) + 1] - first

    def _entry(self, lines: Pointer, entry: Value) -> tuple[Pointer, Value]:
        return lines + self._columns[entry].to(INDEX) * self._layer.per_input, self._values[entry]


def _at_most(index: Value, most: Value | int) -> Value:
    return where(index < most, index, most)
