"""The last layer of a regression network, marginalised: its energy, its gradient and its draws.

Let H be the last hidden layer's values beside a column of ones, and τ the precision. The layer's
posterior has the precision A = τ HᵀH + prior, and the mean m = τ A⁻¹Hᵀy. Integrating over it leaves
the energy ½ (τ yᵀy − mᵀA m + log det A), whose gradient in H is τ (H (A⁻¹ + m mᵀ) − y mᵀ).

The matrices are in double precision, since A is as ill-conditioned as the noise is small.
"""

from collections.abc import Callable, Iterator

from bdl_assets.nets.fused.adam import accumulating
from bdl_assets.nets.fused.control import Variable, loop, where
from bdl_assets.nets.fused.lanes import LaneSums
from bdl_assets.nets.fused.layout import ChainPlan, padded
from bdl_assets.nets.fused.maths import fma, lanewise
from bdl_assets.nets.fused.passes import backward, forward_hidden, through_units, unmasked
from bdl_assets.nets.fused.products import DenseProduct, tiles
from bdl_assets.nets.fused.target import BLOCK, LANES
from bdl_assets.nets.fused.values import DOUBLE, REAL, WORD, Pointer, Value, constant, lane_numbers
from bdl_assets.nets.fused.workspace import Workspace, blocks


class LastLayer:
    """A matrix here has a row and a column for each unit, then for the ones, and then for y."""

    def __init__(
        self, work: Workspace, plan: ChainPlan, rows: Value, prior_precision: Pointer
    ) -> None:
        self._work, self._plan, self._rows = work, plan, rows
        self._layer, self._width = work.layer(work.plan.depth), work.plan.width
        self._prior_precision = prior_precision + self._layer.flat
        self._pitch, self._y = padded(self._width + 2, LANES), self._width + 1
        self._columns, self._gram, self._swept, self._pivot_row, self._drawn = (
            (work.memory + offset).to(DOUBLE)
            for offset in (plan.columns, plan.gram, plan.swept, plan.pivot_row, plan.drawn)
        )

    def start(self, x: Pointer, y: Pointer, weights: Pointer) -> None:
        """Each block keeps its rows, with y in the place of the outputs."""
        for block, start, count in self._blocks():
            for offset, table, columns in (
                (block.plan.features, x, block.plan.inputs),
                (block.plan.results, y, constant(1)),
            ):
                block.gather(offset, table + start * columns, columns, count, lambda i: i)
        for i in loop(self._y):
            self._drawn[i] = weights[self._layer.flat + i].to(DOUBLE)
        self._drawn[self._y] = -1.0

    def measure(self) -> None:
        """Pass all rows through the hidden layers, and sum the products of H's columns and y."""
        for i in loop(self._pitch * self._pitch, LANES):
            self._gram.store(i, 0.0)
        for block, _, count in self._blocks():
            forward_hidden(block, unmasked, for_training=True)
            hidden, y = block.memory + block.layer(block.plan.depth).below, block.plan.results
            for row in loop(BLOCK, LANES):
                is_row, columns = _is_row(row, count), self._columns + row
                for unit in loop(self._width * BLOCK, BLOCK):
                    columns.store(unit, where(is_row, hidden.load(unit + row), 0.0).to(DOUBLE))
                columns.store(self._width * BLOCK, where(is_row, constant(1.0, DOUBLE), 0.0))
                targets = where(is_row, block.memory.load(y + row), 0.0)
                columns.store(self._y * BLOCK, targets.to(DOUBLE))
            self._add_lower_triangle()
        for i in loop(self._y + 1):
            for j in loop(i):
                self._gram[j * self._pitch + i] = self._gram[i * self._pitch + j]

    def loss(self) -> Value:
        """The summed loss under the layer's last draw."""
        total = Variable(constant(0.0, DOUBLE))
        for i in loop(self._y + 1):
            for j in loop(self._y + 1):
                total.value += self._drawn[i] * self._gram[i * self._pitch + j] * self._drawn[j]
        return total.value * 0.5

    def energy(self, precision: Value) -> Value:
        """It also writes the energy's gradient in the hidden layers' weights."""
        log_determinant = Variable(constant(0.0, DOUBLE))

        def add_pivot(k: Value, pivot: Value) -> None:
            log_determinant.value += lanewise("log", pivot)

        self._sweep(precision, add_pivot)
        self._backpropagate(precision)
        return (self._swept[self._y * self._pitch + self._y] + log_determinant.value) * 0.5

    def draw(self, precision: Value, normal: Pointer) -> None:
        """Set the layer to m + L⁻ᵀ normal, where L Lᵀ = A. The sweep passes each column of L⁻ᵀ."""
        memory, layer = self._work.memory, self._layer

        def add_column(k: Value, pivot: Value) -> None:
            factor = lanewise("sqrt", pivot) * normal[layer.flat + k].to(DOUBLE)
            self._drawn[k] = 0.0
            for j in loop(k + 1):
                self._drawn[j] += factor * self._swept[k * self._pitch + j]

        self._sweep(precision, add_column)
        for i in loop(self._y):
            weight = (self._drawn[i] + self._swept[i * self._pitch + self._y]).to(REAL)
            offset = where(i < self._width, layer.matrix + i * layer.per_input, layer.bias)
            memory[offset], self._drawn[i] = weight, weight.to(DOUBLE)  # as a resumed chain has it

    def _blocks(self) -> Iterator[tuple[Workspace, Value, Value]]:
        for start, count in blocks(self._rows):
            yield self._work.shifted(start // BLOCK * self._plan.to_next_block), start, count

    def _add_lower_triangle(self) -> None:
        """In tiles of two rows and two columns, so that each load serves two products."""
        for i in loop(self._y + 1, 2):
            for first in loop(i + 2, LANES):
                sums = [LaneSums(), LaneSums()]
                for j in range(0, LANES, 2):
                    dots: list[Value] = []
                    for row in self._work.columns:
                        left = [self._columns.load((i + k) * BLOCK + row) for k in range(2)]
                        right = [self._columns.load((first + j + k) * BLOCK + row) for k in (0, 1)]
                        pairs = enumerate((a, b) for a in left for b in right)
                        dots = [fma(a, b, dots[n]) if dots else a * b for n, (a, b) in pairs]
                    for n, dot in enumerate(dots):
                        sums[n // 2].add(dot)
                for k, each in enumerate(sums):
                    entries = self._gram + ((i + k) * self._pitch + first)
                    entries.store(0, entries.load(0) + each.result())

    def _sweep(self, precision: Value, after_pivot: Callable[[Value, Value], None]) -> None:
        """Gauss–Jordan elimination. It leaves A⁻¹, with m to its right and −m beneath it."""
        matrix, pitch, pivot_row = self._swept, self._pitch, self._pivot_row
        for i in loop(pitch * pitch, LANES):
            matrix.store(i, self._gram.load(i) * precision)
        for k in loop(self._y):
            matrix[k * pitch + k] += self._prior_precision[k].to(DOUBLE)
        for k in loop(self._y):
            pivot = matrix[k * pitch + k]
            inverse = 1.0 / pivot
            for j in loop(pitch, LANES):
                on_diagonal = (lane_numbers() + j.to(WORD)).equals(k.to(WORD))
                scaled = matrix.load(k * pitch + j) * inverse
                pivot_row.store(j, where(on_diagonal, inverse + 1.0, scaled))
            for i in loop(self._y + 1):
                row, factor = matrix + i * pitch, 0.0 - matrix[i * pitch + k]
                for j in loop(pitch, LANES):
                    row.store(j, fma(pivot_row.load(j), factor, row.load(j)))
            for j in loop(pitch, LANES):
                matrix.store(k * pitch + j, pivot_row.load(j))
            matrix[k * pitch + k] = inverse
            after_pivot(k, pivot)

    def _backpropagate(self, precision: Value) -> None:
        pitch, width, memory = self._pitch, self._width, self._work.memory
        # From each column of H, and from y, to the errors of the last hidden layer.
        response, minus_mean = memory + self._plan.response, self._swept + self._y * pitch
        for j in loop(width, LANES):
            factor = where(_is_row(j, width), precision, 0.0)
            for i in loop(self._y):
                entries = fma(minus_mean.load(j), minus_mean[i], self._swept.load(i * pitch + j))
                response.store(i * pitch + j, (entries * factor).to(REAL))
            response.store(self._y * pitch + j, (minus_mean.load(j) * factor).to(REAL))
        for block, start, count in self._blocks():
            layer, y = block.layer(block.plan.depth), memory + block.plan.results
            product = DenseProduct(block, memory + layer.below, width, pitch)
            is_last = constant(1).equals(1)
            for first, size in tiles(width):
                weights = response + first
                for k, row, error in product.tile(size, weights, 1, bias=weights + width * pitch):
                    error = fma(y.load(row), weights[self._y * pitch + k], error)
                    offset, error = (
                        (first + k) * BLOCK + row,
                        where(_is_row(row, count), error, 0.0),
                    )
                    error = through_units(block, layer, offset, error, 1.0, is_last)
                    memory.store(layer.errors_below + offset, error)
            backward(block, 1.0, accumulating(block, start.equals(0)), skipped=1)


def _is_row(first: Value, count: Value) -> Value:
    return lane_numbers() + first.to(WORD) < count.to(WORD)
