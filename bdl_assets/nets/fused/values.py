"""Numbers, vectors and pointers whose Python operators write LLVM instructions.

A kernel is a Python function that runs once, at compile time, on these. Python's own loops and
conditions are therefore unrolled; those of `control` happen at run time.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from llvmlite import ir

from bdl_assets.nets.fused.target import LANES

BUILDER: ContextVar[Any] = ContextVar("builder")
REAL, DOUBLE, WORD, INDEX = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)


def _arithmetic(integer: str, real: str = "") -> Callable[["Value", "Operand"], "Value"]:
    def method(self: "Value", other: "Operand") -> "Value":
        instruction = getattr(BUILDER.get(), real if self.is_real else integer)
        return Value(instruction(*broadcast(self, other)))

    return method


def _comparison(sign: str) -> Callable[["Value", "Operand"], "Value"]:
    def method(self: "Value", other: "Operand") -> "Value":
        builder = BUILDER.get()
        integer = builder.icmp_signed if self.element == INDEX else builder.icmp_unsigned
        return Value(
            (builder.fcmp_ordered if self.is_real else integer)(sign, *broadcast(self, other))
        )

    return method


class Value:
    """A scalar or a vector. Indices are signed and words are not; NaN compares false."""

    def __init__(self, code: Any) -> None:
        self.code = code
        self.is_vector = isinstance(code.type, ir.VectorType)
        self.element = code.type.element if self.is_vector else code.type
        self.is_real = self.element in (REAL, DOUBLE)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__ = _arithmetic("sub", "fsub")
    __truediv__ = _arithmetic("", "fdiv")
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __rsub__(self, other: float) -> "Value":
        return constant(other, self.element) - self

    def __rtruediv__(self, other: float) -> "Value":
        return constant(other, self.element) / self

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot decide a Python condition; use `when`")

    def to(self, element: Any) -> "Value":
        """The same number in another type. A real stays a real."""
        builder = BUILDER.get()
        if self.is_real:
            cast = builder.fpext if element == DOUBLE else builder.fptrunc
        elif element in (REAL, DOUBLE):
            cast = builder.sitofp
        else:
            cast = builder.zext if element.width > self.element.width else builder.trunc
        return Value(cast(self.code, self._shaped(element)))

    def bits_as(self, element: Any) -> "Value":
        return Value(BUILDER.get().bitcast(self.code, self._shaped(element)))

    def _shaped(self, element: Any) -> Any:
        return ir.VectorType(element, LANES) if self.is_vector else element


Operand = Value | float


def constant(number: Operand, element: Any = INDEX) -> Value:
    return number if isinstance(number, Value) else Value(ir.Constant(element, number))


def lane_numbers() -> Value:
    return Value(ir.Constant(ir.VectorType(WORD, LANES), list(range(LANES))))


def shuffle(a: Value, b: Value, lanes: list[int]) -> Value:
    """The chosen lanes of a followed by b."""
    choice = ir.Constant(ir.VectorType(WORD, len(lanes)), lanes)
    return Value(BUILDER.get().shuffle_vector(a.code, b.code, choice))


def splat(value: Value) -> Value:
    if value.is_vector:
        return value
    empty = ir.Constant(ir.VectorType(value.element, LANES), None)
    first = Value(BUILDER.get().insert_element(empty, value.code, WORD(0)))
    return shuffle(first, first, [0] * LANES)


def broadcast(*operands: Operand) -> list[Any]:
    """The operands in one type: numbers become constants, and scalars join vectors."""
    element = next((x.element for x in operands if isinstance(x, Value)), INDEX)
    values = [constant(x, element) for x in operands]
    vectors = any(x.is_vector for x in values)
    return [(splat(x) if vectors else x).code for x in values]


class Pointer:
    """Indexing reads and writes scalars; `load` and `store`, vectors."""

    def __init__(self, code: Any) -> None:
        self.code = code
        self.element = code.type.pointee

    def __add__(self, offset: Operand) -> "Pointer":
        if not isinstance(offset, Value) and offset == 0:  # fewer instructions compile sooner
            return self
        return Pointer(BUILDER.get().gep(self.code, [constant(offset).code], inbounds=True))

    def __getitem__(self, offset: Operand) -> Value:
        return Value(BUILDER.get().load((self + offset).code))

    def __setitem__(self, offset: Operand, value: Operand) -> None:
        BUILDER.get().store(constant(value, self.element).code, (self + offset).code)

    def load(self, offset: Operand) -> Value:
        return Value(BUILDER.get().load(self._vector(offset), align=4))

    def store(self, offset: Operand, value: Operand) -> None:
        vector = splat(constant(value, self.element))
        BUILDER.get().store(vector.code, self._vector(offset), align=4)

    def to(self, element: Any) -> "Pointer":
        return Pointer(BUILDER.get().bitcast(self.code, element.as_pointer()))

    def _vector(self, offset: Operand) -> Any:
        return (self + offset).to(ir.VectorType(self.element, LANES)).code
