"""Adversarial attacks on a model's mean prediction, in the maximum norm.

The gradient is taken through all the draws that the model predicts with, so the model's randomness
cannot mask it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator

from bdl_assets.core.arrays import Array, library_of, log_sum_exp
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.loops import Arrays, Loop
from bdl_assets.nets.perturbation import Ball, Box

_BISECTIONS = 10


@dataclass(frozen=True)
class Objective:
    """What an attack maximises. Its function runs in a loop's step, as `nets.loops` describes."""

    function: Callable[..., tuple[Any, Any]]
    arrays: dict[str, Array]  # the function's arguments after the outputs

    def __call__(self, outputs: Array) -> tuple[Array, Array]:
        """Its value [point], and its gradient in the outputs."""
        return self.function(outputs, **self.arrays)


class DifferentiableModel(ABC):
    @abstractmethod
    def outputs(self, x: Array) -> Array:
        """[point, input] -> means [draw, point, 1], or logits [draw, point, class]."""

    @abstractmethod
    def input_gradient(self, x: Array, errors: Array) -> Array:
        """The gradient of Σ errors × outputs with respect to x."""

    def loop(self, step: "ModelStep") -> Loop:
        """In NumPy. A model that lies on a device repeats the step there."""

        def repeat(state: Arrays, given: Iterable[Arrays]) -> None:
            for arrays in given:
                step(self, SimpleNamespace(**state, **arrays))

        return repeat


ModelStep = Callable[[DifferentiableModel, SimpleNamespace], None]


def untargeted(likelihood: Likelihood, y: Array) -> Objective:
    """Grows as the prediction moves away from the true y."""
    if likelihood.classifies:
        return Objective(_wrong_class_margin, {"is_true": likelihood.targets(y) > 0})
    return Objective(_absolute_error, {"y": y})


def targeted(likelihood: Likelihood, target: Array, start: Array) -> Objective:
    """Positive once the prediction is the target class, or has passed the target from `start`."""
    if likelihood.classifies:
        return Objective(_target_class_margin, {"is_target": likelihood.targets(target) > 0})
    return Objective(_overshoot, {"target": target, "direction": np.sign(target - start)})


def _absolute_error(outputs: Any, y: Any) -> tuple[Any, Any]:
    below = outputs[..., 0].mean(axis=0) < y
    return _overshoot(outputs, y, library_of(y).where(below, -1.0, 1.0))


def _overshoot(outputs: Any, target: Any, direction: Any) -> tuple[Any, Any]:
    gradient = library_of(outputs).broadcast_to(direction[:, None] / len(outputs), outputs.shape)
    return direction * (outputs[..., 0].mean(axis=0) - target), gradient


def _wrong_class_margin(logits: Any, is_true: Any) -> tuple[Any, Any]:
    """The log odds of the most probable wrong class against the true one.

    Unlike the cross-entropy, this keeps its gradient where the classifier is confident.
    """
    xp = library_of(logits)
    logits = xp.asarray(logits, dtype=xp.float64)
    log_by_draw = logits - log_sum_exp(logits, axis=-1)
    log_sum = log_sum_exp(log_by_draw, axis=0)[0]
    best_wrong = xp.where(is_true, -math.inf, log_sum).argmax(axis=1, keepdims=True)
    classes = xp.ones_like(is_true).cumsum(axis=1) - 1
    signs = 1.0 * (classes == best_wrong) - 1.0 * is_true
    # Each draw's share of a class's mean probability, signed as that class enters the margin.
    shares = xp.exp(log_by_draw - log_sum) * signs
    gradient = shares - shares.sum(axis=-1, keepdims=True) * xp.exp(log_by_draw)
    return (signs * log_sum).sum(axis=1), gradient


def _target_class_margin(logits: Any, is_target: Any) -> tuple[Any, Any]:
    margin, gradient = _wrong_class_margin(logits, is_target)
    return -margin, -gradient


def random_corner(ball: Ball, rng: Generator) -> Array:
    """The baseline: a perturbation as large as an attack's, in a random direction."""
    return ball.point(rng.integers(2, size=ball.low.shape))


def fgsm(model: DifferentiableModel, objective: Objective, x: Array, ball: Ball) -> Array:
    """The fast gradient sign method (Goodfellow et al. 2014)."""
    _, errors = objective(model.outputs(x))
    return ball.climb(x, model.input_gradient(x, errors), steps=1)


def pgd(
    model: DifferentiableModel,
    objective: Objective,
    x: Array,
    ball: Ball,
    steps: int,
    restarts: int,
    rng: Generator,
) -> tuple[Array, Array]:
    """Projected gradient descent (Madry et al. 2018).

    Returns the best iterate for each point, and the objective there. The first run starts from
    FGSM's result, and the others at random.
    """

    def keep_best(model: DifferentiableModel, now: SimpleNamespace) -> Any:
        xp, arrays = library_of(now.x), {name: getattr(now, name) for name in objective.arrays}
        value, errors = objective.function(model.outputs(now.x), **arrays)
        better = value > now.best_value
        now.best[...] = xp.where(better[:, None], now.x, now.best)
        now.best_value[...] = xp.where(better, value, now.best_value)
        return errors

    def climb(model: DifferentiableModel, now: SimpleNamespace) -> None:
        gradient = model.input_gradient(now.x, keep_best(model, now))
        now.x[...] = Ball(now.low, now.high, now.radius).climb(now.x, gradient, steps)

    best, best_value, loop = x.copy(), objective(model.outputs(x))[0], model.loop(climb)
    # The loop writes its state back, so it gets copies.
    fixed = {name: np.array(array) for name, array in (vars(ball) | objective.arrays).items()}
    for restart in range(restarts):
        start = ball.point(rng.random(x.shape)) if restart else fgsm(model, objective, x, ball)
        state = fixed | {"x": start, "best": best, "best_value": best_value}
        loop(state, [{}] * steps)
        keep_best(model, SimpleNamespace(**state))
    return best, best_value


def smallest_perturbation(
    model: DifferentiableModel, objective: Objective, x: Array, box: Box, steps: int, rng: Generator
) -> tuple[Array, Array]:
    """An upper bound on Hartmann and Richter's Eq 10, by bisecting each point's radius.

    Returns the perturbed points and their distances from x, infinite where no attack succeeded.
    """
    best = x.copy()
    low, high = np.zeros((len(x), 1)), np.full((len(x), 1), box.high - box.low)
    distances = np.where(objective(model.outputs(x))[0] > 0, 0, np.inf)
    for _ in range(_BISECTIONS):
        radius = (low + high) / 2
        perturbed, value = pgd(model, objective, x, Ball.about(x, radius, box), steps, 1, rng)
        succeeded, distance = value > 0, np.abs(perturbed - x).max(axis=1)
        closer = succeeded & (distance < distances)
        best[closer], distances[closer] = perturbed[closer], distance[closer]
        low, high = np.where(succeeded[:, None], (low, radius), (radius, high))
    return best, distances
