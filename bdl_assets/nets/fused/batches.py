"""The rows of a batch, and the random factors of their dropout masks."""

from bdl_assets.nets import randomness
from bdl_assets.nets.fused.control import Variable, loop, when, where
from bdl_assets.nets.fused.lanes import count_true, true_lanes
from bdl_assets.nets.fused.target import BLOCK, LANES
from bdl_assets.nets.fused.values import (
    INDEX,
    WORD,
    Operand,
    Pointer,
    Value,
    constant,
    lane_numbers,
    splat,
)
from bdl_assets.nets.fused.workspace import Workspace


def write_factors(target: Pointer, seed: Value, start: Operand, count: Operand) -> None:
    for i in loop(count, LANES):
        target.store(i, randomness.factor(seed, lane_numbers() + (i + start).to(WORD)))


def shuffle_rows(order: Pointer, seed: Value, bits: Value, rows: Value) -> None:
    """Write `randomness.epoch_order`."""
    words = constant(1) << bits
    mask, shift = (words - 1).to(WORD), (bits // 2).to(WORD)
    for i in loop(words, LANES):
        order.store(i, randomness.permute(seed, lane_numbers() + i.to(WORD), mask, shift))
    with when(rows < words):
        kept = Variable(0)
        for i in loop(words, LANES):
            vector = order.load(i)
            is_row = vector < rows.to(WORD)
            order.store(kept.value, true_lanes(vector, is_row))
            kept.value += count_true(is_row)


def sort_rows(work: Workspace, x: Pointer, rows: Pointer, factors: Pointer, count: Value) -> None:
    """Order a block's row numbers, and their dropout factors, by the first input."""
    scratch = (work.memory + work.plan.scratch).to(WORD)
    keys, ranks, old_rows, old_factors = (scratch + i * BLOCK for i in range(4))
    for i in loop(count):
        bits = x[rows[i].to(INDEX) * work.plan.inputs].bits_as(WORD)
        sortable = where(bits >> 31 > 0, bits ^ 0xFFFFFFFF, bits | 1 << 31)
        keys[i] = sortable // BLOCK * BLOCK + i.to(WORD)  # distinct, even among NaNs
        old_rows[i], old_factors[i] = rows[i], factors[i]
    for first in loop(count, LANES):
        rank = Variable(splat(constant(0, WORD)))
        for i in loop(count):
            rank.value += (keys.load(first) > keys[i]).to(WORD)
        ranks.store(first, rank.value)
    for i in loop(count):
        rank = ranks[i].to(INDEX)
        rows[rank], factors[rank] = old_rows[i], old_factors[i]
