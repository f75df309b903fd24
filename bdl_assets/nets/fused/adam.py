"""Adam, applied to each panel of weights as soon as its gradient is complete."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused.control import Variable, loop, prefetch, when, where
from bdl_assets.nets.fused.maths import divide_by_sqrt, fma
from bdl_assets.nets.fused.passes import GradientSink
from bdl_assets.nets.fused.target import LANES, LINE
from bdl_assets.nets.fused.values import Pointer, Value
from bdl_assets.nets.fused.workspace import Workspace

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
TINY = 1e-36  # keeps the second moment above zero, and its root far below ε
COEFFICIENTS = 3
PREFETCH_DISTANCE = 16 * LINE


def schedule(recipe: Recipe) -> Array:
    """[step, coefficient]: the rate and ε with all constant factors folded in, and the decay."""
    step = np.arange(recipe.steps)
    angle = np.pi * step / max(recipe.steps, 1) * recipe.cosine
    rate = recipe.learning_rate * (1 + np.cos(angle)) / 2
    correction = np.sqrt((1 - BETA_2 ** (step + 1)) / (1 - BETA_2))
    columns = [
        -rate * correction * (1 - BETA_1) / (1 - BETA_1 ** (step + 1)),
        EPSILON * correction,
        1 - rate * recipe.weight_decay,
    ]
    with np.errstate(over="ignore"):
        return np.stack(columns, axis=1).astype(np.float32)


def accumulate(
    gradient: Pointer, is_first_block: Value, vectors: Iterator[tuple[Value, Value]]
) -> None:
    """Add a block's share to the gradient, which the first block overwrites."""
    for offset, vector in vectors:
        gradient.store(offset, where(is_first_block, vector, vector + gradient.load(offset)))


def accumulating(work: Workspace, is_first_block: Value) -> GradientSink:
    """The sink that only sums the blocks' gradients."""
    sums = work.memory + work.plan.to_gradient
    return lambda offset, length, vectors: accumulate(sums + offset, is_first_block, vectors)


@dataclass(frozen=True)
class PanelAdam:
    """The `GradientSink` for one block of a batch. The batch's last block updates the weights."""

    work: Workspace
    coefficients: list[Value]
    is_first_block: Value
    is_last_block: Value

    def __call__(self, start: Value, length: Value, vectors: Iterator[tuple[Value, Value]]) -> None:
        memory, plan = self.work.memory, self.work.plan
        weights = memory + start
        means, squares = weights + plan.to_mean, weights + plan.to_square
        # The gradient of a batch of one block never leaves the first-level cache.
        gradient = memory + where(
            self.is_first_block & self.is_last_block, plan.panel, start + plan.to_gradient
        )

        def with_prefetch() -> Iterator[tuple[Value, Value]]:
            for offset, vector in vectors:
                for pointer in (means, squares, weights + length):
                    prefetch(pointer + offset)
                yield offset, vector

        accumulate(gradient, self.is_first_block, with_prefetch())
        with when(self.is_last_block):
            for i in loop(length, LANES):
                self._update(weights + i, gradient.load(i))

    def apply(self, start: Value, vectors: list[Value]) -> None:
        """Like a call, for a short run of the gradient that is still in registers."""
        weights, plan = self.work.memory + start, self.work.plan
        offsets, gradient = range(0, len(vectors) * LANES, LANES), weights + plan.to_gradient
        sums = [Variable(vector) for vector in vectors]
        with when(self.is_first_block.equals(0)):
            for i, total in zip(offsets, sums, strict=True):
                total.value += gradient.load(i)
        with when(self.is_last_block.equals(0)):
            for i, total in zip(offsets, sums, strict=True):
                gradient.store(i, total.value)
        with when(self.is_last_block):
            for i, total in zip(offsets, sums, strict=True):
                if i % LINE == 0:
                    for moment in (plan.to_mean, plan.to_square):
                        prefetch(weights + moment + (i + PREFETCH_DISTANCE))
                self._update(weights + i, total.value)

    def _update(self, weights: Pointer, gradient: Value) -> None:
        """The moments are stored without their factors 1 − β, which the schedule includes."""
        rate, epsilon, decay = self.coefficients
        means, squares = weights + self.work.plan.to_mean, weights + self.work.plan.to_square
        weight = weights.load(0)
        mean = fma(means.load(0), BETA_1, gradient)
        square = fma(squares.load(0), BETA_2, fma(gradient, gradient, TINY))
        means.store(0, mean)
        squares.store(0, square)
        weights.store(0, fma(weight, decay, divide_by_sqrt(mean * rate, square, epsilon)))
