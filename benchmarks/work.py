"""The work that every contender is given, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bdl_assets.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights

ROWS, BATCH, RATE, DROPOUT = 1024, 64, 3e-3, 0.05
SHORT_STEPS, REAL_STEPS = 64, 2000  # the short training is whole epochs

Training = Callable[[], Array]  # from the initial weights to the trained ones


@dataclass(frozen=True)
class Work:
    """Each network fits a noisy cubic on points of its own."""

    network: Network
    networks: int = 1
    steps: int = SHORT_STEPS

    @cached_property
    def keys(self) -> Array:
        return np.arange(self.networks, dtype=np.uint64)

    @cached_property
    def weights(self) -> Array:
        return initial_weights(self.network, self.keys)

    @cached_property
    def examples(self) -> Examples:
        shape = self.networks, ROWS, 1
        x = np.random.default_rng(0).uniform(-1, 1, shape)
        y = 4 * x**3 - 3 * x + np.random.default_rng(1).normal(0, 0.1, shape)
        return Examples(x.astype(np.float32), y.astype(np.float32), np.arange(self.networks))

    @cached_property
    def rates(self) -> list[float]:
        return (RATE * (1 + np.cos(np.pi * np.arange(self.steps) / self.steps)) / 2).tolist()

    def loss(self, trained: Array) -> float:
        """Mean squared error, over the first `len(trained)` networks and without dropout."""
        x, y = self.examples.x[: len(trained)], self.examples.y[: len(trained)]
        for layer, (matrix, bias) in enumerate(self.network.unflatten(trained)):
            x = (np.maximum(x, 0) if layer else x) @ matrix + bias[:, None]
        return float(np.square(x - y).mean())


@dataclass(frozen=True)
class Timing:
    micros: float  # per network and step
    work: Work
    trained: Array


def flops(network: Network) -> int:
    """Of a step's matrix products: three a layer, less the first layer's input gradient."""
    sizes = [fan_in * fan_out for fan_in, fan_out in network.layers]
    return 2 * BATCH * (3 * sum(sizes) - sizes[0])


def on_engine(engine: Engine) -> Callable[[Work], Training]:
    def prepare(work: Work) -> Training:
        given = work.network, work.weights, work.examples, work.keys
        recipe = Recipe(work.steps, BATCH, RATE, dropout=DROPOUT)
        engine.train(*given, replace(recipe, steps=2))
        return lambda: engine.train(*given, recipe)

    return prepare


def timed(prepare: Callable[[Work], Training], work: Work, patience: float = 0.4) -> Timing:
    """The best of as many trainings as start within `patience` seconds."""
    train, seconds = prepare(work), list[float]()
    while not seconds or sum(seconds) < patience:
        start = time.perf_counter()
        trained = train()
        seconds.append(time.perf_counter() - start)
    return Timing(1e6 * min(seconds) / (work.networks * work.steps), work, trained)
