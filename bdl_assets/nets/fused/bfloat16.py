"""AVX-512's bfloat16: a lane holds a pair of numbers, each rounded to 8 significant bits."""

from llvmlite import ir

from bdl_assets.nets.fused.control import call
from bdl_assets.nets.fused.target import LANES
from bdl_assets.nets.fused.values import BUILDER, Pointer, Value


class _BFloat16(ir.Type):
    """llvmlite has no such type of its own."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat16)

    __hash__ = ir.Type.__hash__


PAIRS = ir.VectorType(_BFloat16(), 2 * LANES)
DOT = "llvm.x86.avx512bf16.dpbf16ps.512"


def load_pairs(source: Pointer, offset: int = 0) -> Value:
    """Two vectors of floats, rounded into one. Neighbours share a lane, which is typed a float."""
    low, high = source.load(offset).code, source.load(offset + LANES).code
    pairs = call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", PAIRS, high, low)
    return Value(BUILDER.get().bitcast(pairs.code, low.type))


def fma_of_pairs(a: Value, b: Value, total: Value) -> Value:
    """Add both products of each lane to a float32 total."""
    pairs = (BUILDER.get().bitcast(each.code, PAIRS) for each in (a, b))
    return call(DOT, total.code.type, total.code, *pairs)
