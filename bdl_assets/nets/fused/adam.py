"""Adam, applied to each tile of weights while its gradient is still in the registers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.descent import Descent, Steps
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused.control import Variable, prefetch, when, where
from bdl_assets.nets.fused.maths import divide_by_sqrt, fma
from bdl_assets.nets.fused.passes import GradientSink
from bdl_assets.nets.fused.products import Gradients
from bdl_assets.nets.fused.target import LINE
from bdl_assets.nets.fused.values import Pointer, Value, splat
from bdl_assets.nets.fused.workspace import Workspace

BETA_1, EPSILON = 0.9, 1e-8
TINY = 1e-36  # keeps the second moment above zero, and its root far below ε
COEFFICIENTS = 4
PREFETCH_DISTANCE = 16 * LINE


def schedule(recipe: Recipe) -> Array:
    """[step, coefficient]: the rate and ε with all constant factors folded in, the decay and β₂."""
    step, beta2 = np.arange(recipe.steps), recipe.adam_beta2
    angle = np.pi * step / max(recipe.steps, 1) * recipe.cosine
    rate = recipe.learning_rate * (1 + np.cos(angle)) / 2
    correction = np.sqrt((1 - beta2 ** (step + 1)) / (1 - beta2))
    columns = [
        -rate * correction * (1 - BETA_1) / (1 - BETA_1 ** (step + 1)),
        EPSILON * correction,
        1 - rate * recipe.weight_decay,
        np.full(recipe.steps, beta2),
    ]
    with np.errstate(over="ignore"):
        return np.stack(columns, axis=1).astype(np.float32)


def given_schedule(steps: Steps, descent: Descent) -> Array:
    """The same for the steps of `nets.descent`, whose ε is added before the bias correction."""
    root = np.sqrt(1 - descent.adam_beta2)
    rates = -steps.rates * ((1 - BETA_1) / root if descent.adam else 1)
    epsilon, beta2 = (np.full_like(rates, each) for each in (EPSILON / root, descent.adam_beta2))
    with np.errstate(over="ignore"):
        return np.stack([rates, epsilon, steps.decays, beta2], 1, dtype="f4")


def accumulating(work: Workspace, is_first_block: Value) -> GradientSink:
    """The sink that only sums the blocks' gradients. The first block overwrites the sum."""

    def add(start: Value, gradients: Gradients) -> None:
        sums = work.memory + (start + work.plan.to_gradient)
        for offset, vector in gradients:
            sums.store(offset, where(is_first_block, vector, vector + sums.load(offset)))

    return add


@dataclass(frozen=True)
class Optimiser:
    """The `GradientSink` for one block of a batch. The batch's last block updates the weights."""

    work: Workspace
    coefficients: Pointer  # of this step
    is_first_block: Value
    is_last_block: Value
    plain: bool = False  # SGD in place of Adam

    def __call__(self, start: Value, gradients: Gradients) -> None:
        plan, update = self.work.plan, self.updater()
        sums = [(self.work.memory + start + at, Variable(vector)) for at, vector in gradients]
        with when(self.is_first_block.equals(0)):
            for weights, total in sums:
                total.value += weights.load(plan.to_gradient)
        with when(self.is_last_block.equals(0)):
            for weights, total in sums:
                weights.store(plan.to_gradient, total.value)
        with when(self.is_last_block):
            for weights, total in sums:
                update(weights, total.value)

    def updater(self) -> Callable[[Pointer, Value], None]:
        """A function that updates one vector of weights, given its gradient over the batch."""
        rate_and_more = [splat(self.coefficients[i]) for i in range(COEFFICIENTS)]
        return lambda weights, gradient: self._update(weights, gradient, *rate_and_more)

    def _update(
        self,
        weights: Pointer,
        gradient: Value,
        rate: Value,
        epsilon: Value,
        decay: Value,
        beta2: Value,
    ) -> None:
        """The moments are stored without their factors 1 − β, which the schedule includes."""
        if self.plain:
            weights.store(0, fma(weights.load(0), decay, gradient * rate))
            return
        means, squares = weights + self.work.plan.to_mean, weights + self.work.plan.to_square
        for moments in (means, squares):
            prefetch(moments + PREFETCH_DISTANCE)
        weight = weights.load(0)
        mean = fma(means.load(0), BETA_1, gradient)
        square = fma(squares.load(0), beta2, fma(gradient, gradient, TINY))
        means.store(0, mean)
        squares.store(0, square)
        weights.store(0, fma(weight, decay, divide_by_sqrt(mean * rate, square, epsilon)))
