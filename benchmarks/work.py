"""The work that every contender is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets import randomness
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights

ROWS, BATCH, RATE, DROPOUT = 1024, 64, 3e-3, 0.05
SHORT_STEPS, STUDY_STEPS = 64, 2000
_ACTIVATIONS = {"relu": lambda z: np.maximum(z, 0), "silu": lambda z: z / (1 + np.exp(-z))}

Training = Callable[[], Array]  # from the initial weights to the trained ones, on the host


@dataclass(frozen=True)
class Work:
    """Each network fits a noisy cubic of its first input, on points of its own."""

    network: Network
    networks: int = 1
    steps: int = SHORT_STEPS
    dropout: float = DROPOUT
    batch: int = BATCH  # it divides ROWS
    bins: int = 0  # if any, the inputs are numbers, and then so many ramps of each

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.steps, self.batch, RATE, dropout=self.dropout)

    @cached_property
    def keys(self) -> Array:
        return np.arange(self.networks, dtype=np.uint64)

    @cached_property
    def weights(self) -> Array:
        return initial_weights(self.network, self.keys)

    @cached_property
    def examples(self) -> Examples:
        shape = self.networks, ROWS, self.network.inputs // (1 + self.bins)
        x = np.random.default_rng(0).uniform(-1, 1, shape)
        if self.bins:
            ramps = ((x[..., None] + 1) / 2 * self.bins - np.arange(self.bins)).clip(0, 1)
            x = np.dstack([x, (ramps - ramps.mean(axis=1, keepdims=True)).reshape(*shape[:2], -1)])
        first = x[..., :1]
        y = 4 * first**3 - 3 * first + np.random.default_rng(1).normal(0, 0.1, first.shape)
        return Examples(x.astype(np.float32), y.astype(np.float32), np.arange(self.networks))

    @cached_property
    def rates(self) -> list[float]:
        return (RATE * (1 + np.cos(np.pi * np.arange(self.steps) / self.steps)) / 2).tolist()

    @cached_property
    def batches(self) -> Array:
        """The engines' rows, [network, step, row of the batch]."""
        epochs = range(-(-self.steps * self.batch // ROWS))
        orders = [[randomness.epoch_order(key, e, ROWS) for e in epochs] for key in self.keys]
        return np.reshape(orders, (self.networks, -1, self.batch))[:, : self.steps]

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """Of the engines' masks: [network, step, row] and [network, step, layer, unit]."""
        low = self.keys.astype(np.uint32)[:, None, None]
        steps = np.arange(self.steps, dtype=np.uint32)[:, None]

        def drawn(stream: int, *shape: int) -> Array:
            seeds = randomness.seed((low, np.zeros_like(low)), stream, steps)
            words = randomness.factor(seeds, np.arange(np.prod(shape), dtype=np.uint32))
            return words.reshape(self.networks, self.steps, *shape)

        hidden = self.network.depth, self.network.width
        return drawn(randomness.ROWS, self.batch), drawn(randomness.UNITS, *hidden)

    def loss(self, trained: Array) -> float:
        """Mean squared error without dropout of the first network, which every contender has."""
        x, y = self.examples.x[0], self.examples.y[0]
        for layer, (matrix, bias) in enumerate(self.network.unflatten(trained[0])):
            x = (_ACTIVATIONS[self.network.activation](x) if layer else x) @ matrix + bias
        return float(np.square(x - y).mean())


def flops(network: Network) -> int:
    """Of a step's matrix products: three a layer, less the first layer's input gradient."""
    sizes = [fan_in * fan_out for fan_in, fan_out in network.layers]
    return 2 * BATCH * (3 * sum(sizes) - sizes[0])
