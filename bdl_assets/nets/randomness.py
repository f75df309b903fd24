"""Batches and training dropout masks, as pure functions of a network's key and of counters.

Only wrapping 32-bit addition, multiplication, xor and shifts are used, so that every engine can
produce the same bits. A `Word` is a uint32 array, or an engine's own type with those operators.
"""

from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array

Word = Any

ROWS, UNITS, ORDER = range(3)  # independent streams
GOLDEN = 0x9E3779B9


def mix(x: Word) -> Word:
    """A hash in which any input bit flips each output bit half the time (Wellons' lowbias32)."""
    x = (x ^ (x >> 16)) * 0x7FEB352D
    x = (x ^ (x >> 15)) * 0x846CA68B
    return x ^ (x >> 16)


def key_halves(keys: Array) -> Array:
    """uint64 [network] -> uint32 [network, low and high half]."""
    return np.stack([keys, keys >> 32], axis=1).astype(np.uint32)


def seed(key: tuple[Word, Word], stream: int, counter: Word) -> Word:
    """The seed of one step or epoch, from the low and high halves of the key."""
    return mix(mix(mix(counter * 4 + (stream + 1)) ^ key[0]) + key[1])


def factor(seed: Word, index: Word) -> Word:
    """An odd random word. A unit is kept in a row if their factors' product is large enough."""
    return mix(seed + index * GOLDEN) | 1


def threshold(dropout: float) -> int:
    """The product of factors below which a unit is dropped."""
    return int(dropout * 2**32)


def order_bits(rows: int) -> int:
    """A shuffle permutes all words of this many bits; very short words would mix poorly."""
    return max(8, (rows - 1).bit_length())


def permute(seed: Word, x: Word, mask: Word, shift: Word) -> Word:
    """A random bijection of the words from 0 to mask; shift is half their bits."""
    for round_number in range(4):
        word = mix(seed + round_number * GOLDEN % 2**32)
        x = (x * (word | 1) + (word >> 12)) & mask
        x = x ^ (x >> shift)
    return x


def epoch_order(key: int, epoch: int, rows: int) -> Array:
    """The order in which an epoch visits the rows."""
    bits = order_bits(rows)
    words = np.arange(2**bits, dtype=np.uint32)
    order = permute(_seed(key, ORDER, epoch), words, 2**bits - 1, bits // 2)
    return order[order < rows].astype(np.int64)


def batch_rows(key: int, step: int, rows: int, batch_size: int) -> Array:
    """The rows of one step's batch."""
    epoch, batch = divmod(step, -(-rows // batch_size))
    return epoch_order(key, epoch, rows)[batch * batch_size : (batch + 1) * batch_size]


def kept_units(key: int, step: int, rows: int, depth: int, width: int, dropout: float) -> Array:
    """One step's dropout masks, bool [layer, row of the batch, unit]."""
    by_row = factor(_seed(key, ROWS, step), np.arange(rows, dtype=np.uint32))
    by_unit = factor(_seed(key, UNITS, step), np.arange(depth * width, dtype=np.uint32))
    return by_row[:, None] * by_unit.reshape(depth, 1, width) >= threshold(dropout)


def _seed(key: int, stream: int, counter: int) -> Array:
    high, low, count = np.array([*divmod(int(key), 2**32), counter], np.uint32)[:, None]
    return seed((low, high), stream, count)
