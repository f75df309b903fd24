"""A standard normal for each weight, drawn where the engine computes.

The host draws them for an engine on the CPU. A card is sent one uint64 key in the place of each
network's normals, and draws them from it, since the host could not keep up with its steps.
"""

from collections.abc import Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams

_STEPS_AT_ONCE = 256


def draws_its_own(device: str) -> bool:
    return device != "cpu"


def are_keys(normals: Array) -> bool:
    return np.asarray(normals).dtype == np.uint64


def weight_normals(
    random: Streams, device: str, steps: int, copies: int, parameters: int
) -> Iterator[Array]:
    """For each step, float32 [fit, copy, parameter], or keys [fit, copy, 1] in their place."""
    if not draws_its_own(device):
        yield from (random.normal(copies, parameters) for _ in range(steps))
        return
    for start in range(0, steps, _STEPS_AT_ONCE):
        yield from random.keys(min(_STEPS_AT_ONCE, steps - start), copies, 1).swapaxes(0, 1)
