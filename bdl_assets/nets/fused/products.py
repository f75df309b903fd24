"""The matrix products, on tiles that stay in registers."""

from collections.abc import Callable, Iterator
from itertools import product

from bdl_assets.nets.fused.bfloat16 import fma_of_pairs, load_pairs
from bdl_assets.nets.fused.control import Variable, in_register, loop, prefetch, when, where
from bdl_assets.nets.fused.lanes import LaneSums, as_bits, nonzero, transposed
from bdl_assets.nets.fused.layout import padded
from bdl_assets.nets.fused.maths import fma, zeros
from bdl_assets.nets.fused.target import BLOCK, LANES, LARGE_TILE, SMALL_TILE, VECTORS
from bdl_assets.nets.fused.values import (
    BUILDER,
    INDEX,
    WORD,
    Operand,
    Pointer,
    Value,
    constant,
    lane_numbers,
    shuffle,
    splat,
)
from bdl_assets.nets.fused.workspace import Workspace

MIN_UNITS_TO_SKIP = 12  # among fewer units, looking for inactive ones costs more than it saves
_NARROW = [size for size in (4, 8) if size < LANES]  # a vector holds several lines of this size

Gradients = list[tuple[Value, Value]]  # (offset, vector)s, all in registers
Sums = list[tuple[int, Value, Variable]]  # (output, first row, vector)s, likewise


def tiles(units: Value) -> Iterator[tuple[Value, int]]:
    """The first unit and the size of each tile. Tiles of 6 and 4 fill any even number from 4 on."""
    total = where(units < SMALL_TILE, SMALL_TILE, padded(units, 2))
    in_small = (3 - total // 2 % 3) % 3 * SMALL_TILE
    for first in loop(total - in_small, LARGE_TILE):
        yield first, LARGE_TILE
    for first in loop(in_small, SMALL_TILE):
        yield total - in_small + first, SMALL_TILE


class DenseProduct:
    """Weighted sums of a block of units. Inactive units, zero in every row, are left out."""

    def __init__(self, work: Workspace, block: Pointer, units: Value, stride: Value) -> None:
        """The weights of two consecutive units lie `stride` apart."""
        self._block, self._rows = block, work.rows
        self._units = (work.memory + work.plan.active).to(WORD)
        self._weights = self._units + padded(units, LANES)
        count = Variable(units)
        skipping = work.plan.skip_idle.differs(0) & (units >= MIN_UNITS_TO_SKIP)
        with when(skipping.equals(0)):
            for first in loop(units, LANES):
                numbers = lane_numbers() + first.to(WORD)
                self._units.store(first, numbers * BLOCK)
                self._weights.store(first, numbers * stride.to(WORD))
        with when(skipping):
            count.value = constant(0)
            for unit in loop(units):
                self._units[count.value] = (unit * BLOCK).to(WORD)
                self._weights[count.value] = (unit * stride).to(WORD)
                lanes = nonzero([block.load(unit * BLOCK + c) for c in work.columns])
                count.value += as_bits(lanes).differs(0).to(INDEX)
        self._count = count.value

    def tile(
        self, size: int, weights: Pointer, stride: Operand, bias: Pointer | None = None
    ) -> Iterator[tuple[int, Value, Value]]:
        """(output, first row, vector) for `size` outputs whose weights lie `stride` apart."""
        for sums in self.sums(size, weights, stride, bias):
            for i, row, total in sums:
                yield i, row, total.value

    def sums(
        self,
        size: int,
        weights: Pointer,
        stride: Operand,
        bias: Pointer | None = None,
        ahead: int = 0,
    ) -> Iterator[Sums]:
        """The same, in lists of all that are in the registers at once."""
        # A tile of few outputs takes more rows, or each multiply-add would wait for the last.
        rows = range(0, min(self._rows, VECTORS * max(SMALL_TILE // size, 1) * LANES), LANES)
        for start in loop(self._rows, rows.stop):
            tile = [
                [Variable(zeros() if bias is None else splat(bias[i])) for _ in rows]
                for i in range(size)
            ]
            for entry in loop(self._count):
                unit = self._block + start + self._units[entry].to(INDEX)
                scalars = weights + self._weights[entry].to(INDEX)
                if ahead:
                    prefetch(scalars + ahead)
                vectors = [unit.load(row) for row in rows]
                for i, sums in enumerate(tile):
                    weight = splat(scalars[stride * i])
                    for vector, total in zip(vectors, sums, strict=True):
                        total.value = fma(weight, vector, total.value)
            yield [
                (i, start + row, total)
                for i, sums in enumerate(tile)
                for row, total in zip(rows, sums, strict=True)
            ]


def outer_products(
    work: Workspace, inputs: Pointer, fan_in: Value, errors: Pointer, fan_out: Value, pitch: Value
) -> Iterator[Gradients]:
    """A matrix's gradient as a sum over the rows, for which the errors are transposed.

    It is the only product that may use bfloat16. Its rounding shrinks with the errors, which are
    float32, so a target without noise is fitted as closely as in float32.
    """
    by_row, left = work.memory + work.plan.scratch, fan_out % LANES
    outputs = where(left > max(_NARROW, default=0), padded(fan_out, LANES), fan_out - left)
    for bfloat16 in _precisions(work):
        write_by_row(work, errors, outputs, bfloat16)
    paired = outputs // (2 * LANES) * (2 * LANES)
    for unit, size in tiles(fan_in):
        for bfloat16 in _precisions(work):
            if bfloat16:
                _write_pairs(work, inputs + unit * BLOCK, size)

        def tile(first: Value, vectors: int, unit: Value = unit, size: int = size) -> Gradients:
            sums = _summed_over_rows(
                work, inputs + unit * BLOCK, size, by_row + first * BLOCK, vectors
            )
            return [
                ((unit + i) * pitch + first + v * LANES, total) for (i, v), total in sums.items()
            ]

        for first in loop(paired, 2 * LANES):
            yield tile(first, 2)
        with when(paired < outputs):
            yield tile(paired, 1)
    for narrow in _NARROW:  # the last few outputs would leave most lanes empty
        with when((left > 0) & padded(left).equals(narrow)):
            for i in loop(fan_in, LANES // narrow):
                lines = _dots(work, inputs + i * BLOCK, errors + outputs * BLOCK, narrow)
                yield [
                    ((i + k) * pitch + outputs, _moved_to_front(lines, k * narrow, narrow))
                    for k in range(LANES // narrow)
                ]


def _precisions(work: Workspace) -> Iterator[bool]:
    """Whether to use bfloat16. It is a run-time choice, so that one kernel serves both."""
    if not work.may_use_bfloat16:
        yield False
        return
    with BUILDER.get().if_else(work.plan.pairs.differs(0).code) as branches:
        for branch, bfloat16 in zip(branches, (True, False), strict=True):
            with branch:
                yield bfloat16


def _write_pairs(work: Workspace, block: Pointer, units: int) -> None:
    """Copy some units to `plan.pairs`, as [unit][pair of rows]."""
    pairs = work.memory + work.plan.pairs
    for unit, row in product(range(0, units * BLOCK, BLOCK), work.columns[::2]):
        pairs.store(unit + row // 2, load_pairs(block, unit + row))


def write_by_row(work: Workspace, block: Pointer, units: Value, bfloat16: bool = False) -> None:
    """Copy a block to the scratch space, as [vector of units][row, or pair of rows][lane]."""
    load, in_a_lane = (load_pairs, 2) if bfloat16 else (Pointer.load, 1)
    for first in loop(units, LANES):
        for row in loop(work.rows // in_a_lane, LANES):
            target = work.memory + (work.plan.scratch + first * BLOCK + row * LANES)
            transpose_square(block + (first * BLOCK + row * in_a_lane), BLOCK, target, LANES, load)


def transpose_square(
    source: Pointer,
    pitch: int,
    target: Pointer,
    target_pitch: int,
    load: Callable[[Pointer, int], Value] = Pointer.load,
) -> None:
    for k, vector in enumerate(transposed([load(source, i * pitch) for i in range(LANES)])):
        target.store(k * target_pitch, vector)


def _moved_to_front(vector: Value, first: int, count: int) -> Value:
    return shuffle(vector, zeros(), [first + i if i < count else LANES for i in range(LANES)])


def _summed_over_rows(
    work: Workspace, inputs: Pointer, size: int, errors: Pointer, vectors: int
) -> dict[tuple[int, int], Value]:
    """By input and vector of outputs."""
    places = [(i, v) for i in range(size) for v in range(vectors)]
    # One vector has too few sums to keep the processor busy, so even and odd rows are summed apart.
    halves = [{place: Variable(zeros()) for place in places} for _ in range(2 // vectors)]

    def add(block: Pointer, rows: Value, multiply_add: Callable[..., Value]) -> None:
        for start in loop(rows, 2):
            values, above = in_register(block + start), in_register(errors + start * LANES)
            for row in range(2):
                loaded = [above.load((v * BLOCK + row) * LANES) for v in range(vectors)]
                factors = [splat(values[i * BLOCK + row]) for i in range(size)]
                for (i, v), total in halves[row % len(halves)].items():
                    total.value = multiply_add(factors[i], loaded[v], total.value)

    for bfloat16 in _precisions(work):
        if bfloat16:
            add(work.memory + work.plan.pairs, (work.count + 1) // 2, fma_of_pairs)
        else:
            add(inputs, work.count, fma)
    first, *second = halves
    return {at: sum((half[at].value for half in second), first[at].value) for at in places}


def dot_products(
    work: Workspace, few: Pointer, count: Value, many: Pointer, units: Value, pitch: Value
) -> Iterator[Gradients]:
    """The gradient of a small matrix [few][many], each entry a dot product along the rows."""
    for narrow in _NARROW:
        with when(pitch.equals(narrow)):
            for i in loop(count, LANES // narrow):
                yield [(i * narrow, _dots(work, few + i * BLOCK, many, narrow))]
    with when(pitch >= LANES):
        for i in loop(count):
            for j in loop(units, LANES):
                yield [(i * pitch + j, _dots(work, few + i * BLOCK, many + j * BLOCK, LANES))]


def _dots(work: Workspace, left: Pointer, right: Pointer, across: int) -> Value:
    """A vector of dot products: each of a few units on the left with `across` on the right."""
    sums, right = LaneSums(), in_register(right)
    lefts = [[left.load(i * BLOCK + c) for c in work.columns] for i in range(LANES // across)]
    rights = [[right.load(j * BLOCK + c) for c in work.columns] for j in range(across)]
    for a, b in product(lefts, rights):
        dot = a[0] * b[0]
        for pair in zip(a[1:], b[1:], strict=True):
            dot = fma(*pair, dot)
        sums.add(dot)
    return sums.result()


def bias_gradient(work: Workspace, errors: Pointer, outputs: Value) -> Iterator[Gradients]:
    """The errors summed over the block's rows."""
    for first in loop(outputs, LANES):
        sums = LaneSums()
        for j in range(LANES):
            vectors = [errors.load((first + j) * BLOCK + column) for column in work.columns]
            sums.add(sum(vectors[1:], vectors[0]))
        yield [(first, sums.result())]
