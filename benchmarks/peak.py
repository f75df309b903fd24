"""The core's multiply-add peak: independent chains that never leave the registers."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from bdl_assets.nets.fused.bfloat16 import DOT, PAIRS

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
LANES = next((n for f, n in (("+avx512f", 16), ("+avx", 8)) if f in _FEATURES.split(",")), 4)
# More than latency times ports, and fewer than the registers.
CHAINS = 12 if _TRIPLE.startswith("x86_64") and LANES < 16 else 24
TURNS = 4_000_000
FLOPS = 2 * LANES * CHAINS * TURNS


@intrinsic(prefer_literal=True)
def _chains(typing_context: Any, factor: Any, in_bfloat16: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, word = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
        kind = ir.FunctionType(vector, [vector] * 3)
        fma = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        first = builder.insert_element(vector(None), arguments[0], word(0))
        a = builder.shuffle_vector(first, first, ir.VectorType(word, LANES)(None))

        def step(x: Any) -> Any:
            if not in_bfloat16.literal_value:
                return builder.call(fma, [x, a, a])
            pairs = builder.bitcast(a, PAIRS)
            kind = ir.FunctionType(vector, [vector, pairs.type, pairs.type])
            dot = cgutils.get_or_insert_function(builder.module, kind, DOT)
            return builder.call(dot, [x, pairs, pairs])

        # Every lane starts elsewhere and reaches the result, so that none can be optimised away.
        starts = [[float(chain * LANES + lane) for lane in range(LANES)] for chain in range(CHAINS)]
        chains = [cgutils.alloca_once_value(builder, vector(start)) for start in starts]
        with cgutils.for_range(builder, context.get_constant(types.intp, TURNS)):
            for chain in chains:
                builder.store(step(builder.load(chain)), chain)
        total = arguments[0]
        for chain in chains:
            for lane in range(LANES):
                lanes = builder.load(chain)
                total = builder.fadd(total, builder.extract_element(lanes, word(lane)))
        return total

    return types.float32(types.float32, in_bfloat16), write


@njit("float32(float32)")
def multiply_add(factor: float) -> float:
    """Does `FLOPS` operations: x ← factor (x + 1), `TURNS` times in every lane of every chain."""
    return _chains(factor, 0)


def bfloat16_kernel() -> Any:
    """As many instructions, each with two products in a lane. It needs avx512_bf16."""
    return njit("float32(float32)")(lambda factor: _chains(factor, 1))
