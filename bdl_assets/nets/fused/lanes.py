"""Operations across the lanes of vectors."""

from llvmlite import ir
from numba.core.cgutils import global_constant

from bdl_assets.nets.fused.control import call
from bdl_assets.nets.fused.target import LANES
from bdl_assets.nets.fused.values import (
    BUILDER,
    INDEX,
    REAL,
    WORD,
    Pointer,
    Value,
    lane_numbers,
    shuffle,
)


def nonzero(vectors: list[Value]) -> Value:
    """The lanes in which any vector has a bit set."""
    union = vectors[0].bits_as(WORD)
    for vector in vectors[1:]:
        union = union | vector.bits_as(WORD)
    return union.differs(0)


def as_bits(lanes: Value) -> Value:
    return Value(BUILDER.get().bitcast(lanes.code, ir.IntType(LANES))).to(INDEX)


def count_true(lanes: Value) -> Value:
    return call("llvm.ctpop.i64", INDEX, as_bits(lanes).code)


def true_lane_numbers(lanes: Value) -> Value:
    """The numbers of the true lanes, moved to the front. The other lanes are undefined."""
    kind, builder = ir.VectorType(WORD, LANES), BUILDER.get()
    if LANES == 16:
        name, rest = "llvm.experimental.vector.compress.v16i32", ir.Constant(kind, ir.Undefined)
        return call(name, kind, lane_numbers().code, lanes.code, rest)
    # Without that instruction LLVM moves one lane at a time, so every answer is tabulated.
    row = ir.VectorType(ir.IntType(8), LANES)
    orders = [sorted(range(LANES), key=lambda i: ~bits >> i & 1) for bits in range(2**LANES)]
    rows = ir.Constant.literal_array([ir.Constant(row, order) for order in orders])
    table = global_constant(builder, builder.module.get_unique_name("lane_orders"), rows)
    chosen = builder.load(builder.gep(table, [INDEX(0), as_bits(lanes).code]))
    return Value(builder.zext(chosen, kind))


def true_lanes(words: Value, lanes: Value) -> Value:
    """The words in the true lanes, moved to the front. The other lanes are undefined."""
    builder, numbers = BUILDER.get(), true_lane_numbers(lanes) & (LANES - 1)
    moved = words.code
    for lane in map(WORD, range(LANES)):  # LLVM makes one permutation of this, where there is one
        word = builder.extract_element(words.code, builder.extract_element(numbers.code, lane))
        moved = builder.insert_element(moved, word, lane)
    return Value(moved)


def first_lanes(source: Pointer, count: Value) -> Value:
    """A vector of at most `count` floats, and then zeros. Nothing after them is read."""
    kind, lanes = ir.VectorType(REAL, LANES), lane_numbers() < count.to(WORD)
    arguments = source.to(kind).code, WORD(4), lanes.code, kind(None)
    return call(f"llvm.masked.load.v{LANES}f32.p0", kind, *arguments)


def _halves(a: Value, b: Value, level: int) -> tuple[Value, Value]:
    """Shuffles that take one instruction: within groups of four lanes at first, then of groups."""
    if level < 2:
        group = [0, LANES, 1, LANES + 1] if level == 0 else [0, 1, LANES, LANES + 1]
        lanes, gap = [start + i for start in range(0, LANES, 4) for i in group], 2
    else:
        lanes, gap = [start + i for start in range(0, 2 * LANES, 8) for i in range(4)], 4
    return shuffle(a, b, lanes), shuffle(a, b, [lane + gap for lane in lanes])


def transposed(square: list[Value]) -> list[Value]:
    """The columns of LANES vectors."""
    square = list(square)
    for level in range(LANES.bit_length() - 1):
        for i in range(LANES):
            if not i >> level & 1:
                j = i + 2**level
                square[i], square[j] = _halves(square[i], square[j], level)
    return [square[start + i] for start in range(0, LANES, 4) for i in (0, 2, 1, 3)]


class LaneSums:
    """Takes LANES vectors, and gives one whose lane i is the sum of the i-th.

    Each pair is added as soon as it is complete, so that few registers are needed.
    """

    def __init__(self) -> None:
        self._waiting: dict[int, Value] = {}

    def add(self, vector: Value) -> None:
        level = 0
        while level in self._waiting:
            low, high = _halves(self._waiting.pop(level), vector, level)
            vector = low + high
            level += 1
        self._waiting[level] = vector

    def result(self) -> Value:
        (vector,) = self._waiting.values()
        return vector
