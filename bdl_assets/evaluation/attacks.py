"""Adversarial attacks on a model's mean prediction, in the maximum norm.

The gradient is taken through all the draws that the model predicts with, so the model's randomness
cannot mask it.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax, softmax

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.classification import log_probabilities
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.perturbation import Ball, Box

_BISECTIONS = 10

Objective = Callable[[Array], tuple[Array, Array]]
"""What an attack maximises: outputs -> its value [point], and its gradient in the outputs."""


class DifferentiableModel(Protocol):
    def outputs(self, x: Array) -> Array:
        """[point, input] -> means [draw, point, 1], or logits [draw, point, class]."""

    def input_gradient(self, x: Array, errors: Array) -> Array:
        """The gradient of Σ errors × outputs with respect to x."""


def untargeted(likelihood: Likelihood, y: Array) -> Objective:
    """Grows as the prediction moves away from the true y."""
    return partial(_wrong_class_margin if likelihood.classifies else _absolute_error, y=y)


def targeted(likelihood: Likelihood, target: Array, start: Array) -> Objective:
    """Positive once the prediction is the target class, or has passed the target from `start`."""
    if likelihood.classifies:
        return partial(_target_class_margin, target=target)
    return partial(_overshoot, target=target, start=start)


def _absolute_error(outputs: Array, y: Array) -> tuple[Array, Array]:
    error = outputs[..., 0].mean(axis=0) - y
    gradient = np.where(error < 0, -1, 1)[:, None] / len(outputs)
    return np.abs(error), np.broadcast_to(gradient, outputs.shape)


def _overshoot(outputs: Array, target: Array, start: Array) -> tuple[Array, Array]:
    direction = np.sign(target - start)
    gradient = np.broadcast_to(direction[:, None] / len(outputs), outputs.shape)
    return direction * (outputs[..., 0].mean(axis=0) - target), gradient


def _wrong_class_margin(logits: Array, y: Array) -> tuple[Array, Array]:
    """The log odds of the most probable wrong class against the true one.

    Unlike the cross-entropy, this keeps its gradient where the classifier is confident.
    """
    log_mean, log_by_draw = log_probabilities(logits), log_softmax(logits.astype(float), axis=-1)
    classes = np.arange(log_mean.shape[1])
    is_true = classes == y[:, None]
    is_best_wrong = classes == np.where(is_true, -np.inf, log_mean).argmax(axis=1)[:, None]
    # Each draw's share of a class's mean probability, signed as that class enters the margin.
    shares = softmax(log_by_draw, axis=0) * (1.0 * is_best_wrong - is_true)
    gradient = shares - shares.sum(axis=-1, keepdims=True) * np.exp(log_by_draw)
    return log_mean[is_best_wrong] - log_mean[is_true], gradient


def _target_class_margin(logits: Array, target: Array) -> tuple[Array, Array]:
    margin, gradient = _wrong_class_margin(logits, target)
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
    best, best_value = x.copy(), objective(model.outputs(x))[0]
    for restart in range(restarts):
        iterate = ball.point(rng.random(x.shape)) if restart else fgsm(model, objective, x, ball)
        for step in range(steps + 1):
            value, errors = objective(model.outputs(iterate))
            better = value > best_value
            best[better], best_value[better] = iterate[better], value[better]
            if step < steps:
                iterate = ball.climb(iterate, model.input_gradient(iterate, errors), steps)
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
