"""The dense training kernel with its products in bfloat16, to measure what a real step would gain.

Weights, sums, activations and Adam stay float32. An instruction multiplies two pairs of numbers in
each lane, so both factors of a product are first packed in pairs along the axis that is summed.
The weights are packed once in a step. Packed copies lie at multiples of the buffer's size.
"""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import wraps
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from llvmlite import ir

from bdl_assets.nets.fused import kernels, passes, products, trainer
from bdl_assets.nets.fused.adam import Optimiser
from bdl_assets.nets.fused.control import call, loop, when, where
from bdl_assets.nets.fused.layout import Buffer
from bdl_assets.nets.fused.target import BLOCK, LANES, LINE
from bdl_assets.nets.fused.values import BUILDER, REAL, WORD, Operand, Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace
from benchmarks.peak import DOT, BFloat16

_DOWN, _ALONG, _COPIES = 1, 2, 3  # the copy with pairs of lines, and that with pairs within a line
_PAIRS = ir.VectorType(BFloat16(), 2 * LANES)
_TRAIN = kernels.train


@contextmanager
def in_bfloat16() -> Iterator[None]:
    """Within it, the fused engine trains so. It needs AVX-512's bfloat16, and batches over 32."""
    with (
        patch.object(kernels, "train", _train),
        patch.object(trainer, "worth_sparsity", return_value=False),
        patch.object(Buffer, "buffer", lambda self: np.zeros(_COPIES * (self.size + LINE), "f4")),
    ):
        yield


@wraps(_TRAIN)
def _train(*arguments: Any) -> None:
    with ExitStack() as stack:
        for module, name, replacement in (
            (kernels, "Workspace", _Workspace),
            (kernels, "backward", _backward),
            (passes, "DenseProduct", _Product),
            (passes, "outer_products", _outer_products),
        ):
            stack.enter_context(patch.object(module, name, replacement))
        _TRAIN(*arguments)


# The name is the key of the compiled code's cache.
_train.__name__ = f"bfloat16_{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"


def _dot(a: Value, b: Value, total: Value) -> Value:
    pairs = (BUILDER.get().bitcast(each.code, _PAIRS) for each in (a, b))
    return call(DOT, total.code.type, total.code, *pairs)


def _pack_down(source: Pointer, pitch: Operand, target: Pointer) -> None:
    """A vector, with the one beneath it in the next line."""
    low, high = (source.load(at).bits_as(WORD) + 0x8000 for at in (0, pitch))
    target.store(0, (low >> 16 | high & 0xFFFF0000).bits_as(REAL))


def _pack_along(source: Pointer, target: Pointer) -> None:
    """Two consecutive vectors."""
    low, high = source.load(0).code, source.load(LANES).code
    pairs = call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", _PAIRS, high, low)
    target.store(0, Value(BUILDER.get().bitcast(pairs.code, low.type)))


def _pack_weights(work: Workspace) -> None:
    for number in loop(work.plan.depth + 1):
        layer = work.layer(number)
        by_output, matrix = layer.per_input.equals(1), work.memory + layer.matrix
        lines = where(by_output, layer.fan_out, layer.fan_in)
        pitch = where(by_output, layer.per_output, layer.per_input)
        down, along = (matrix + work.plan.floats * each for each in (_DOWN, _ALONG))
        for line in loop(lines, 2):
            for j in loop(pitch, LANES):
                _pack_down(matrix + (line * pitch + j), pitch, down + (line // 2 * pitch + j))
        with when((number > 0) | by_output):  # no errors go back through the first layer
            for line in loop(lines * pitch, pitch):
                for j in loop(pitch, 2 * LANES):
                    _pack_along(matrix + (line + j), along + (line + j // 2))


class _Workspace(Workspace):
    def read_weights(self, flat: Pointer, offset: Operand = 0) -> None:
        super().read_weights(flat, offset)
        _pack_weights(self)


def _backward(work: Workspace, scale: Operand, adam: Optimiser) -> None:
    passes.backward(work, scale, adam)
    with when(adam.is_last_block):
        _pack_weights(work)


class _Product(products.DenseProduct):
    def __init__(self, work: Workspace, block: Pointer, units: Value, stride: Value) -> None:
        packed = block + work.plan.floats * _DOWN
        for unit in loop(units * BLOCK, 2 * BLOCK):
            for row in work.columns:
                _pack_down(block + (unit + row), BLOCK, packed + (unit // 2 + row))
        super().__init__(work, packed, (units + 1) // 2, stride)
        self._to_packed = work.plan.floats * where(stride.equals(1), _ALONG, _DOWN)

    def sums(self, size: int, weights: Pointer, *more: Any, **options: Any) -> Any:
        with patch.object(products, "fma", _dot):
            yield from super().sums(size, weights + self._to_packed, *more, **options)


def _outer_products(
    work: Workspace, inputs: Pointer, fan_in: Value, errors: Pointer, fan_out: Value, pitch: Value
) -> Iterator[products.Gradients]:
    """Only for a layer whose last vector of outputs is more than half full."""
    to_packed, pairs = work.plan.floats * _ALONG, copy(work)
    pairs.rows, pairs.count = work.rows // 2, (work.count + 1) // 2
    for block, units in ((inputs, fan_in), (errors, fan_out)):
        for unit in loop(units * BLOCK, BLOCK):
            for row in work.columns[::2]:
                _pack_along(block + (unit + row), block + (to_packed + unit + row // 2))
    with patch.object(products, "fma", _dot):
        yield from products.outer_products(
            pairs, inputs + to_packed, fan_in, errors + to_packed, fan_out, pitch
        )
