"""A kernel's view of its buffer, and the copies into and out of it."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Self

from bdl_assets.nets.architecture import Activation
from bdl_assets.nets.fused.control import Variable, loop, prefetch, when, where
from bdl_assets.nets.fused.lanes import first_lanes, transposed
from bdl_assets.nets.fused.layout import BufferPlan, Layer, padded
from bdl_assets.nets.fused.maths import zeros
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE
from bdl_assets.nets.fused.values import BUILDER, INDEX, Operand, Pointer, Value, constant

_FEW_COLUMNS = LANES // 4  # are copied faster one number at a time than as a square


class Workspace:
    def __init__(
        self,
        activation: Activation,
        residual: bool,
        table: Pointer,
        buffer: Pointer,
        rows: int = BLOCK,
        may_have_differences: bool = False,
        may_use_bfloat16: bool = False,
    ) -> None:
        """Only the first `rows` of a block are computed."""
        self.activation, self.rows, self.columns = activation, rows, range(0, rows, LANES)
        self.residual, self.may_have_differences = residual, may_have_differences
        self.may_use_bfloat16 = may_use_bfloat16
        self.count = constant(rows)  # of those, the ones that may have an error
        self.plan = BufferPlan(*(table[i] for i in range(len(BufferPlan._fields))))
        self._layers = table + len(BufferPlan._fields)
        floats = Value(BUILDER.get().ptrtoint(buffer.code, INDEX)) // 4
        self.memory = buffer + (padded(floats, LINE) - floats)
        self._shift: Operand = 0

    def layer(self, number: Operand) -> Layer:
        fields = len(Layer._fields)
        layer = Layer(*(self._layers[number * fields + i] for i in range(fields)))
        return layer._replace(below=layer.below + self._shift, above=layer.above + self._shift)

    def shifted(self, floats: Value) -> Self:
        """The same weights and errors, with the units' values so much further on."""
        other, plan = copy(self), self.plan
        other.plan = plan._replace(features=plan.features + floats, results=plan.results + floats)
        other._shift = floats
        return other

    def filled(self, count: Value) -> Self:
        """The same, knowing that the rows from `count` on have no error."""
        other = copy(self)
        other.count = count
        return other

    def clear(self) -> None:
        for i in loop(self.plan.floats, LANES):
            self.memory.store(i, 0.0)

    def read_weights(self, flat: Pointer, offset: Operand = 0) -> None:
        """Copy in the weights or, at an offset, an array of their shape."""
        for in_flat, in_buffer in self._offsets():
            self.memory[in_buffer + offset] = flat[in_flat]

    def write_weights(self, flat: Pointer, offset: Operand = 0) -> None:
        for in_flat, in_buffer in self._offsets():
            flat[in_flat] = self.memory[in_buffer + offset]

    def gather_examples(
        self, x: Pointer, y: Pointer, targets: Value, count: Value, row: Callable[[Value], Value]
    ) -> None:
        """Both in one run-time loop, so that the code is compiled once."""
        for turn in loop(2):
            is_x, plan = turn.equals(0), self.plan
            table = Pointer(BUILDER.get().select(is_x.code, x.code, y.code))
            offset, columns = (
                where(is_x, plan.features, plan.targets),
                where(is_x, plan.inputs, targets),
            )
            self.gather(offset, table, columns, count, row)

    def gather(
        self,
        offset: Value,
        table: Pointer,
        columns: Value,
        count: Value,
        row: Callable[[Value], Value],
    ) -> None:
        """Transpose `count` rows of a table into a block. The last is repeated to fill it."""
        in_squares = where(columns % LANES > _FEW_COLUMNS, columns, columns // LANES * LANES)
        with when(in_squares > 0):
            for first in loop(self.rows, LANES):
                numbers = (where(first + i < count, first + i, count - 1) for i in range(LANES))
                lines = [table + row(number) * columns for number in numbers]
                for column in loop(in_squares, LANES):
                    block = self.memory + (offset + column * BLOCK + first)
                    square = [Variable(zeros()) for _ in lines]
                    is_whole = column + LANES <= columns
                    with when(is_whole):
                        for vector, line in zip(square, lines, strict=True):
                            vector.value = line.load(column)
                            prefetch(line + column + 3 * LINE)
                    with when(is_whole.equals(0)):
                        for vector, line in zip(square, lines, strict=True):
                            vector.value = first_lanes(line + column, columns - column)
                    for k, values in enumerate(transposed([vector.value for vector in square])):
                        block.store(k * BLOCK, values)
        for left in loop(columns - in_squares):
            block = self.memory + (offset + (in_squares + left) * BLOCK)
            for i in loop(count):
                block[i] = table[row(i) * columns + in_squares + left]
            for i in loop(self.rows - count):
                block[count + i] = block[count - 1]

    def _offsets(self) -> Iterator[tuple[Value, Value]]:
        """Each parameter's offset in flat weights, and in the buffer."""
        for number in loop(self.plan.depth + 1 + self.plan.differenced):
            layer = self.layer(number)
            for i in loop(layer.fan_in):
                start = layer.matrix + i * layer.per_input
                for j in loop(layer.fan_out):
                    yield layer.flat + i * layer.fan_out + j, start + j * layer.per_output
            for j in loop(where(number > self.plan.depth, 0, layer.fan_out)):
                yield layer.flat + layer.fan_in * layer.fan_out + j, layer.bias + j


def blocks(rows: Value, size: Operand = BLOCK) -> Iterator[tuple[Value, Value]]:
    """The start and the length of each piece of the rows."""
    for start in loop(rows, size):
        yield start, where(rows - start < size, rows - start, size)
