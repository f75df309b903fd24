"""Functions of vectors, which are float32 unless a function says otherwise."""

import math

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
    rounder = 1.5 * 2**23 + 127  # adding it leaves n's biased exponent in the lowest bits
    shifted = fma(x, 1 / math.log(2), rounder)
    n = shifted - rounder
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


def activate(activation: Activation, z: Value) -> tuple[Value, Value | None]:
    """The activation, which propagates NaN, and its derivative. ReLU's follows from its value."""
    if activation == "relu":
        return where(z < 0.0, 0.0, z), None
    if activation == "tanh":
        value = 1.0 - 2.0 / (exp(z + z) + 1.0)
        return value, 1.0 - value * value
    sigmoid = 1.0 / (exp(0.0 - z) + 1.0)
    value = z * sigmoid
    return value, fma(value, 1.0 - sigmoid, sigmoid)
