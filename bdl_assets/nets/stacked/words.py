"""The unsigned words of `randomness`, held in int32: torch has little arithmetic on uint32."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

SIGN = 2**31


def _operator(operation: Callable[[Any, Any], Any]) -> Callable[["Words", "Words | int"], "Words"]:
    def method(self: "Words", other: "Words | int") -> "Words":
        bits = other.bits if isinstance(other, Words) else (other + SIGN) % 2**32 - SIGN
        return Words(operation(self.bits, bits))

    return method


@dataclass(frozen=True)
class Words:
    """In two's complement, only shifts and comparisons differ from unsigned arithmetic."""

    bits: Tensor

    __add__, __mul__ = _operator(operator.add), _operator(operator.mul)
    __and__, __or__ = _operator(operator.and_), _operator(operator.or_)
    __xor__ = _operator(operator.xor)

    def __rshift__(self, shift: int) -> "Words":
        return Words(self.bits >> shift) & (2 ** (32 - shift) - 1)


def counting(start: int, stop: int, device: torch.device) -> Tensor:
    return torch.arange(start, stop, dtype=torch.int32, device=device)


def product_reaches(a: Tensor, b: Tensor, threshold: int) -> Tensor:
    """Whether a b ≥ threshold as unsigned words. Flipping the sign bit keeps their order."""
    return (a * b).bitwise_xor_(-SIGN) >= threshold - SIGN
