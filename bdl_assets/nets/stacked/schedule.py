"""Each step's rate, rows and dropout masks, looked up on the device.

A CUDA graph replays fixed addresses, so a step reads tables that never move, at a cursor that is
itself a tensor. The tables are refilled in place every `STEPS_PER_REFILL` steps.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bdl_assets.nets import randomness
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe

STEPS_PER_REFILL = 64
SIGN = 2**31


def _operator(operation: Callable[[Any, Any], Any]) -> Callable[["Words", "Words | int"], "Words"]:
    def method(self: "Words", other: "Words | int") -> "Words":
        bits = other.bits if isinstance(other, Words) else (other + SIGN) % 2**32 - SIGN
        return Words(operation(self.bits, bits))

    return method


@dataclass(frozen=True)
class Words:
    """The unsigned words of `randomness`, held in int32 as torch has little uint32 arithmetic.

    In two's complement, only shifts and comparisons differ from unsigned arithmetic.
    """

    bits: Tensor

    __add__, __mul__ = _operator(operator.add), _operator(operator.mul)
    __and__, __or__ = _operator(operator.and_), _operator(operator.or_)
    __xor__ = _operator(operator.xor)

    def __rshift__(self, shift: int) -> "Words":
        return Words(self.bits >> shift) & (2 ** (32 - shift) - 1)


def _arange(start: int, stop: int, device: torch.device) -> Tensor:
    return torch.arange(start, stop, dtype=torch.int32, device=device)


def product_at_least(a: Tensor, b: Tensor, threshold: int) -> Tensor:
    """Whether a b ≥ threshold as unsigned words. Flipping the sign bit keeps their order."""
    return (a * b).bitwise_xor_(-SIGN) >= threshold - SIGN


def drawn_normals(keys: Tensor, count: int) -> Tensor:
    """From int32 [..., two halves of a key] to float32 [..., count]. They lie within ±5.5.

    Each inverts the normal distribution at 24 bits of a hash of the key and its place. Torch's own
    generator would make a network's normals depend on the rest of its stack.
    """
    places, low, high = Words(_arange(0, count, keys.device)), keys[..., :1], keys[..., 1:]
    odd = randomness.mix(places * Words(low | 1) + Words(high)).bits >> 7 | 1  # within ±2²⁴
    return odd.float().mul_(2**-24).erfinv_().mul_(math.sqrt(2))


class Schedule:
    def __init__(self, network: Network, keys: Tensor, rows: int, recipe: Recipe) -> None:
        """Keys are int32 [network, low and high half]."""
        self._network, self._rows, self._recipe = network, rows, recipe
        self._key = Words(keys[:, :1]), Words(keys[:, 1:])
        self._device = keys.device
        self._batch = min(recipe.batch_size, rows)
        self._per_epoch = -(-rows // self._batch)
        self._cursor = keys.new_zeros(1, dtype=torch.int64)
        self._tables: dict[str, Tensor] = {}

    def refill(self, start: int) -> None:
        """Fill the tables from step `start` on, and move the cursor there."""
        recipe, batch = self._recipe, self._batch
        steps = _arange(start, start + min(STEPS_PER_REFILL, recipe.steps), self._device)
        cosine = (1 + torch.cos(steps.double() * (math.pi / recipe.steps * recipe.cosine))) / 2
        rows_left = self._rows - steps[:, None] % self._per_epoch * batch
        in_batch = (_arange(0, batch, self._device) < rows_left).float()
        tables = {
            "rate": (recipe.learning_rate * cosine).float(),  # fused Adam reads a float32
            "row_weights": in_batch / in_batch.sum(dim=1, keepdim=True),
            "rows": self._batches(start, len(steps)),
        }
        if recipe.dropout and self._network.depth:
            units = self._network.depth * self._network.width
            tables["by_row"] = self._factors(randomness.ROWS, steps, batch)
            tables["by_unit"] = self._factors(randomness.UNITS, steps, units)
        for name, table in tables.items():
            self._tables.setdefault(name, table.contiguous()).copy_(table)
        self._cursor.zero_()

    def advance(self) -> None:
        self._cursor.add_(1)

    def rate(self) -> Tensor:
        return self._current("rate")

    def rows(self) -> Tensor:
        """[network, row of the batch]. A short batch is padded with rows of weight 0."""
        return self._current("rows")

    def row_weights(self) -> Tensor:
        """[row of the batch, 1]: each row's weight in the mean loss."""
        return self._current("row_weights")[:, None]

    def masks(self) -> Tensor | None:
        """[layer, network, row of the batch, unit]."""
        if "by_unit" not in self._tables:
            return None
        by_row, dropout = self._current("by_row"), self._recipe.dropout
        by_unit = self._current("by_unit").unflatten(1, (self._network.depth, 1, -1))
        by_unit = by_unit.transpose(0, 1).contiguous()
        kept = product_at_least(by_unit, by_row[:, :, None], randomness.threshold(dropout))
        return kept.float().mul_(1 / (1 - dropout))

    def _current(self, name: str) -> Tensor:
        # Indexing with a scalar tensor would copy it to the host.
        return self._tables[name].index_select(0, self._cursor)[0]

    def _seeds(self, stream: int, counters: Tensor) -> Words:
        return randomness.seed(self._key, stream, Words(counters[:, None, None]))

    def _factors(self, stream: int, steps: Tensor, count: int) -> Tensor:
        indices = Words(_arange(0, count, self._device))
        return randomness.factor(self._seeds(stream, steps), indices).bits  # [step, network, count]

    def _batches(self, start: int, steps: int) -> Tensor:
        """[step, network, row of the batch]."""
        first, skipped = divmod(start, self._per_epoch)
        epochs = _arange(first, (start + steps - 1) // self._per_epoch + 1, self._device)
        bits = randomness.order_bits(self._rows)
        seeds, words = self._seeds(randomness.ORDER, epochs), _arange(0, 2**bits, self._device)
        order = randomness.permute(seeds, Words(words), 2**bits - 1, bits // 2).bits.long()
        # Words beyond the rows go to a spare last slot: a boolean index would wait for the host.
        is_row, spare = order < self._rows, self._per_epoch * self._batch
        slots = torch.where(is_row, is_row.cumsum(dim=2) - 1, spare)
        packed = order.new_zeros(*order.shape[:2], spare + 1).scatter_(2, slots, order)
        batches = packed[..., :spare].unflatten(2, (self._per_epoch, self._batch))
        return batches.transpose(1, 2).flatten(0, 1)[skipped : skipped + steps]
