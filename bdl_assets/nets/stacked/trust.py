"""Whether a device works at all. A card that is too old for the build of torch is still listed."""

from functools import cache

import numpy as np

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.stacked.engine import TorchEngine

_TOLERANCE = 0.01  # of the largest change of a weight; rounding gives about a thousandth of it


@cache
def fault_of(device: str) -> str | None:
    """Trains one tiny stack there and on the CPU, and says what went wrong, if anything."""
    network, keys = Network(width=8, depth=2, activation="tanh"), np.arange(2, dtype=np.uint64)
    x = np.linspace(-1, 1, 32, dtype=np.float32)[None, :, None]
    examples, start = Examples(x, np.sin(3 * x), np.zeros(2, int)), initial_weights(network, keys)
    work = network, start, examples, keys, Recipe(8, 16, 0.01, dropout=0.1)
    expected = TorchEngine("cpu").train(*work)
    try:
        trained = TorchEngine(device).train(*work)
    except Exception as error:  # torch reports a card's faults as errors of many types
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return f"training a tiny network on it failed ({cause})"
    if not np.abs(trained - expected).max() <= _TOLERANCE * np.abs(expected - start).max():
        return "a tiny network that was trained on it differs from the same one on the CPU"
    return None
