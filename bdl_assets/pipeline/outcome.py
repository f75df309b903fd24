"""What a step reports as it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Advance = Callable[[float], None]
"""Told of each finished batch, by its estimated seconds."""


def ignore(seconds: float) -> None:
    """An `Advance` for callers that show no progress."""


@dataclass(frozen=True)
class Partition:
    """A finished partition of an asset."""

    key: tuple[str, ...]  # a value for each dimension
    content_id: str
    metadata: dict[str, Any]
