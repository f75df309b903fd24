"""Run-time loops, conditions and variables of a kernel, and the processor's own controls."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import pairwise
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import cgutils

from bdl_assets.nets.fused.target import ARM, X86
from bdl_assets.nets.fused.values import (
    BUILDER,
    INDEX,
    WORD,
    Operand,
    Pointer,
    Value,
    broadcast,
    constant,
    splat,
)

Item = TypeVar("Item")


class Variable:
    """A value that changes in a loop. LLVM keeps it in a register."""

    def __init__(self, initial: Operand) -> None:
        first = constant(initial)
        self._slot = Pointer(cgutils.alloca_once(BUILDER.get(), first.code.type))
        self._slot[0] = first

    @property
    def value(self) -> Value:
        return self._slot[0]

    @value.setter
    def value(self, value: Value) -> None:
        self._slot[0] = value


def loop(stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """A run-time `range(0, stop, step)`. Its body must not `break`, `continue` or `return`."""
    counter = Variable(0)
    for _ in _while(lambda: counter.value < stop):
        yield counter.value
        counter.value += step


def set_bits(word: Value) -> Iterator[Value]:
    """A run-time loop over the positions of a word's ones."""
    left = Variable(word)
    for _ in _while(lambda: left.value.differs(0)):
        yield call("llvm.cttz.i32", WORD, left.value.code, ir.IntType(1)(1)).to(INDEX)
        left.value &= left.value - 1


def _while(condition: Callable[[], Value]) -> Iterator[None]:
    builder = BUILDER.get()
    test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().code, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test).set_metadata("llvm.loop", _no_unrolling(builder.module))
    builder.position_at_end(end)


def _no_unrolling(module: Any) -> Any:
    """Loops here are unrolled and vectorised by hand; more of either only slows compilation."""
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.isvectorized", WORD(1)]),
    ]
    node = ir.MDValue(module, hints, name=str(len(module.metadata)))
    node.operands = (node, *hints)  # LLVM wants a loop's node to begin with itself
    return node


def interleaved(items: Iterable[Item]) -> Iterator[Item]:
    """A Python loop whose turns' instructions alternate. They must be independent, and not branch.

    A processor looks too little ahead to overlap long chains of operations that follow each other.
    """
    instructions = BUILDER.get().block.instructions
    ends = [len(instructions)]
    for item in items:
        yield item
        ends.append(len(instructions))
    turns = [instructions[start:end] for start, end in pairwise(ends)]
    instructions[ends[0] :] = [each for together in zip(*turns, strict=True) for each in together]


def when(condition: Value) -> AbstractContextManager[Any]:
    return BUILDER.get().if_then(condition.code)


def where(condition: Value, yes: Operand, no: Operand) -> Value:
    values = [Value(code) for code in broadcast(yes, no)]
    if condition.is_vector:
        values = [splat(value) for value in values]
    return Value(BUILDER.get().select(condition.code, *(value.code for value in values)))


def call(name: str, result: Any, *arguments: Any) -> Value:
    """Call an LLVM intrinsic."""
    builder = BUILDER.get()
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return Value(
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
    )


def in_register(pointer: Pointer) -> Pointer:
    """Keep the address in one register. Intel CPUs split a multiply-add whose address uses two."""
    kind = ir.FunctionType(pointer.code.type, [pointer.code.type])
    return Pointer(BUILDER.get().asm(kind, "", "=r,0", [pointer.code], side_effect=False))


def prefetch(pointer: Pointer, cache: int = 1) -> None:
    read, keep, data = WORD(0), WORD(4 - cache), WORD(1)
    call("llvm.prefetch.p0", ir.VoidType(), pointer.to(ir.IntType(8)).code, read, keep, data)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Adam's moments of inactive units decay into denormals, which many CPUs compute slowly."""
    if X86:
        register = Pointer(cgutils.alloca_once(BUILDER.get(), WORD))
        call("llvm.x86.sse.stmxcsr", ir.VoidType(), register.code)
        saved = register[0]
        register[0] = saved | 0x8040  # flush to zero, and read denormals as zero
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), register.code)
        yield
        register[0] = saved
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), register.code)
    elif ARM:
        saved = call("llvm.aarch64.get.fpcr", INDEX)
        call("llvm.aarch64.set.fpcr", ir.VoidType(), (saved | 1 << 24).code)
        yield
        call("llvm.aarch64.set.fpcr", ir.VoidType(), saved.code)
    else:
        yield
