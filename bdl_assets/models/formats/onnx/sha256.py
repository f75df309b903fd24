"""SHA-256 (FIPS 180-4), by which a graph knows the rare levels whose names a model conceals."""

from typing import Any

import numpy as np

from bdl_assets.models.formats.onnx.characters import count, positions
from bdl_assets.models.formats.onnx.graph import Tensor, concat

_WORD = 1 << 32
_PRIMES = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
_START = (np.sqrt(_PRIMES[:8]) % 1 * _WORD).astype(np.uint64)
_CONSTANTS = (np.cbrt(_PRIMES) % 1 * _WORD).astype(np.uint64)

# A round takes few nodes, since each costs a microsecond. The state is the 8 working variables and
# the schedule's next 16 words. Each function is the XOR of three terms: the AND of two words,
# rotated right. A negative rotation stands for a shift.
_A, _B, _C, _D, _E, _F, _G, _H, _W = range(9)
_TERMS = np.array(
    [
        [(_A, _A, by) for by in (2, 13, 22)],  # Σ0
        [(_A, _B, 0), (_A, _C, 0), (_B, _C, 0)],  # Maj
        [(_E, _E, by) for by in (6, 11, 25)],  # Σ1
        [(_E, _F, 0), (_E, _G, 0), (_G, _G, 0)],  # Ch
        [(_W + 1, _W + 1, by) for by in (7, 18, -3)],  # σ0
        [(_W + 14, _W + 14, by) for by in (17, 19, -10)],  # σ1
    ]
)
# The next state, as sums of the state and of those functions, which follow it from 24 on.
_T1 = [_H, _W, 26, 27]
_SUMS = [[*_T1, 24, 25], [_A], [_B], [_C], [*_T1, _D], [_E], [_F], [_G]]
_SUMS += [[_W + at] for at in range(1, 16)] + [[_W, _W + 9, 28, 29]]


def sha256(data: Tensor) -> Tensor:
    """The first 64 bits of each digest, [string, 1]. `data` are bytes, with zeros after the end."""
    graph, length = data.graph, count(data > 0)
    blocks = (length + 8) // 64 + 1
    most = blocks.max(0, keep=False)
    data = concat([data, graph.zeros(data.size(), 72, dtype=np.int64)], 1)[:, : most * 64]
    data = data.mask(positions(data).equals(length), 0x80)
    words = data.reshape(0, -1, 4) @ (256 ** np.arange(4)[::-1])
    words = words.mask(positions(words).equals(blocks * 16 - 1), length * 8)
    words = words.cast(np.uint64).reshape(0, -1, 16).transpose(1, 2, 0)  # [block, word, string]

    def compress(block: Tensor, digest: Tensor) -> list[Any]:
        state = graph.loop(64, _round, concat([digest, words.take(block)]))[0]
        is_own = (blocks.reshape(-1) > block).cast(np.uint64)
        return [True, (digest + state[:8] * is_own) % _WORD]

    start = graph.zeros(8, data.size(), dtype=np.uint64) + _START[:, None]
    digest = graph.loop(most.op("Squeeze"), compress, start)[0]
    return (digest[:1] * _WORD + digest[1:2]).reshape(-1, 1)


def _round(number: Tensor, state: Tensor) -> list[Any]:
    left, right, by = _TERMS.T.reshape(3, -1)
    terms = state.take(left).op("BitwiseAnd", state.take(right))
    doubled = terms * np.where(by > 0, _WORD + 1, 1)[:, None]  # so that a shift rotates it
    moved = doubled.op("BitShift", state.like(np.abs(by)[:, None]), direction="RIGHT")
    first, second, third = moved.split([len(_TERMS)] * 3)
    functions = first.op("BitwiseXor", second).op("BitwiseXor", third)
    sums = np.array([np.isin(np.arange(30), each) for each in _SUMS])
    added = state.like(np.outer(_CONSTANTS, sums[:, _H])[..., None]).take(number)
    return [True, (sums @ concat([state, functions]) + added) % _WORD]
