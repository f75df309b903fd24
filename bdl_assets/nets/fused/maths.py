"""Functions of vectors, which are float32 unless a function says otherwise."""

import math
from collections.abc import Callable

from llvmlite import ir

from bdl_assets.nets.architecture import Activation
from bdl_assets.nets.fused.control import call, where
from bdl_assets.nets.fused.target import LANES
from bdl_assets.nets.fused.values import (
    DOUBLE,
    REAL,
    WORD,
    Operand,
    Value,
    broadcast,
    constant,
    splat,
)

_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a number, and leaves it as a biased exponent
# The polynomial for 2ᶠ on |f| ≤ ½ with the least relative error, which is 1e-7.
_POWER_OF_TWO = 1.0, 0.693146978, 0.240222421, 0.0555073372, 0.00967151264, 0.00132647333


def lanewise(name: str, *operands: Operand) -> Value:
    """LLVM's function of this name, on scalars or vectors of either precision."""
    arguments = broadcast(*operands)
    first = Value(arguments[0])
    kind = f"v{LANES}" * first.is_vector + ("f64" if first.element == DOUBLE else "f32")
    return call(f"llvm.{name}.{kind}", first.code.type, *arguments)


def sum_of_lanes(doubles: Value) -> Value:
    return call(f"llvm.vector.reduce.fadd.v{LANES}f64", DOUBLE, DOUBLE(0.0), doubles.code)


def zeros() -> Value:
    return splat(constant(0.0, REAL))


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    return lanewise("fmuladd", a, b, c)


def log(x: Value) -> Value:
    return lanewise("log", x)


def exp(x: Value) -> Value:
    """2ⁿ exp(r) with |r| ≤ ½ ln 2. It underflows to 0, overflows to infinity and propagates NaN."""
    x = where(x < -88.0, -88.0, where(x > 89.0, 89.0, x))
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    coarse = 0.693359375  # the first bits of ln 2, whose product with n is exact
    r = fma(n, coarse - math.log(2), fma(n, -coarse, x))
    series = fma(r, 1 / math.factorial(7), 1 / math.factorial(6))
    for power in reversed(range(6)):
        series = fma(series, r, 1 / math.factorial(power))
    return series * (shifted.bits_as(WORD) << 23).bits_as(REAL)


def divide_by_sqrt(numerator: Value, square: Value, offset: Value) -> Value:
    """numerator / (√square + offset), for square > 0. With AVX-512, accurate to 14 bits."""
    if LANES != 16:
        return numerator / (lanewise("sqrt", square) + offset)

    def estimate(name: str, x: Value) -> Value:
        every_lane = ir.IntType(16)(-1)
        return call(f"llvm.x86.avx512.{name}.ps.512", x.code.type, x.code, x.code, every_lane)

    return numerator * estimate("rcp14", fma(square, estimate("rsqrt14", square), offset))


def sigmoid(z: Value) -> Value:
    """1 / (1 + 2ⁿ 2ᶠ) with |f| ≤ ½, which takes fewer operations than `exp`."""
    z = where(z > 88.0, 88.0, z)
    z = where(z < -89.0, -89.0, z)
    shifted = fma(z, -1 / math.log(2), _ROUNDER)
    f = fma(z, -1 / math.log(2), _ROUNDER - shifted)
    series = constant(_POWER_OF_TWO[-1], REAL)
    for coefficient in reversed(_POWER_OF_TWO[:-1]):
        series = fma(series, f, coefficient)
    return 1.0 / fma(series, (shifted.bits_as(WORD) << 23).bits_as(REAL), 1.0)


def activate(
    activation: Activation, z: Value, masked: Callable[[Value], Value] = lambda vector: vector
) -> tuple[Value, Value | None]:
    """The activation and its derivative, after dropout. ReLU's derivative follows from its value.

    Each propagates NaN.
    """
    if activation == "relu":
        return masked(where(z < 0.0, 0.0, z)), None
    if activation == "tanh":
        value = fma(sigmoid(z + z), 2.0, -1.0)
        return masked(value), masked(1.0 - value * value)
    gate = sigmoid(z)
    kept = masked(gate)
    value = z * kept
    return value, fma(value, 1.0 - gate, kept)
