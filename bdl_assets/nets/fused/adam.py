"""Adam, applied to each panel of weights as soon as its gradient is whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.arrays import Array
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused.control import prefetch, span, when, where
from bdl_assets.nets.fused.maths import fma, over_root
from bdl_assets.nets.fused.target import LANES
from bdl_assets.nets.fused.values import Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
COEFFICIENTS = 3


def schedule(recipe: Recipe) -> Array:
    """[step, coefficient]: the rate and ε with the bias corrections folded in, and the decay."""
    step = np.arange(recipe.steps)
    rate = recipe.learning_rate * (1 + np.cos(np.pi * step / max(recipe.steps, 1))) / 2
    root = np.sqrt(1 - BETA_2 ** (step + 1))
    columns = [
        -rate * root / (1 - BETA_1 ** (step + 1)),
        EPSILON * root,
        1 - rate * recipe.weight_decay,
    ]
    with np.errstate(over="ignore"):
        return np.stack(columns, axis=1).astype(np.float32)


def accumulate(gradient: Pointer, first: Value, vectors: Iterator[tuple[Value, Value]]) -> None:
    """Add a block's share to the gradient, which the first block overwrites."""
    for offset, vector in vectors:
        gradient.store(offset, where(first, vector, vector + gradient.load(offset)))


@dataclass(frozen=True)
class Adam:
    """The sink of one block of a batch."""

    work: Workspace
    coefficients: Pointer
    penalty: Value
    first: Value
    last: Value

    def __call__(self, start: Value, length: Value, vectors: Iterator[tuple[Value, Value]]) -> None:
        memory, plan = self.work.memory, self.work.plan
        weights = memory + start
        means, squares = weights + plan.to_mean, weights + plan.to_square
        # The gradient of a batch of one block never leaves the first-level cache.
        gradient = memory + where(self.first & self.last, plan.panel, start + plan.to_gradient)

        def fetching() -> Iterator[tuple[Value, Value]]:
            for offset, vector in vectors:
                for pointer in (means, squares, weights + length):
                    prefetch(pointer + offset)
                yield offset, vector

        accumulate(gradient, self.first, fetching())
        with when(self.last):
            rate, epsilon, decay = (self.coefficients[i] for i in range(COEFFICIENTS))
            for i in span(length, LANES):
                weight = weights.load(i)
                slope = fma(weight, self.penalty, gradient.load(i))
                mean = fma(slope, 1 - BETA_1, means.load(i) * BETA_1)
                square = fma(slope * (1 - BETA_2), slope, squares.load(i) * BETA_2)
                means.store(i, mean)
                squares.store(i, square)
                weights.store(i, fma(weight, decay, over_root(mean * rate, square, epsilon)))
