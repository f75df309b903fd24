"""Attacks on a model's mean prediction, in the maximum norm.

A gradient is that of all draws together, and the draws are those that the model predicts with. So
a model's randomness hides nothing from the attacker.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax, softmax

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.classes import log_chances
from bdl_assets.nets.perturbation import Ball, Box

_HALVINGS = 10

Aim = Callable[[Array], tuple[Array, Array]]
"""What an attacker raises: outputs -> its value [point], and its gradient in the outputs."""


class Victim(Protocol):
    def outputs(self, x: Array) -> Array:
        """[point, input] -> [draw, point, 1], or logits [draw, point, class]."""

    def input_gradient(self, x: Array, errors: Array) -> Array:
        """Of Σ errors × outputs."""


def away_from(y: Array) -> Aim:
    """The distance from a number; or the log odds of the likeliest wrong class, which unlike the
    loss keep their gradient where a classifier is sure."""

    def distance(outputs: Array) -> tuple[Array, Array]:
        error = outputs[..., 0].mean(axis=0) - y
        slope = np.where(error < 0, -1, 1)[:, None] / len(outputs)
        return np.abs(error), np.broadcast_to(slope, outputs.shape)

    def odds(logits: Array) -> tuple[Array, Array]:
        logs, each = log_chances(logits), log_softmax(logits.astype(float), axis=-1)
        classes = np.arange(logs.shape[1])
        true = classes == y[:, None]
        rival = classes == np.where(true, -np.inf, logs).argmax(axis=1)[:, None]
        shares = softmax(each, axis=0) * (1.0 * rival - true)  # of each draw in a class's chance
        return logs[rival] - logs[true], shares - shares.sum(axis=-1, keepdims=True) * np.exp(each)

    return odds if y.dtype.kind == "i" else distance


def towards(target: Array, start: Array) -> Aim:
    """Positive once the prediction is the target class, or has passed the target from `start`."""

    def beyond(outputs: Array) -> tuple[Array, Array]:
        side = np.sign(target - start)
        slope = np.broadcast_to(side[:, None] / len(outputs), outputs.shape)
        return side * (outputs[..., 0].mean(axis=0) - target), slope

    def odds(logits: Array) -> tuple[Array, Array]:
        value, slope = away_from(target)(logits)
        return -value, -slope

    return odds if target.dtype.kind == "i" else beyond


def noise(ball: Ball, rng: Generator) -> Array:
    """A random corner of the ball: as far as an attack goes, in no chosen direction."""
    return ball.point(rng.integers(2, size=ball.low.shape))


def fgsm(victim: Victim, aim: Aim, x: Array, ball: Ball) -> Array:
    """The fast gradient sign method (Goodfellow et al. 2014)."""
    return ball.climb(x, victim.input_gradient(x, aim(victim.outputs(x))[1]), steps=1)


def pgd(
    victim: Victim, aim: Aim, x: Array, ball: Ball, steps: int, restarts: int, rng: Generator
) -> tuple[Array, Array]:
    """Each point's best place on any path (Madry et al. 2018), and the aim's value there.

    The first path starts where FGSM ends, and the others at random.
    """
    best, highest = x.copy(), aim(victim.outputs(x))[0]
    for restart in range(restarts):
        at = ball.point(rng.random(x.shape)) if restart else fgsm(victim, aim, x, ball)
        for step in range(steps + 1):
            value, errors = aim(victim.outputs(at))
            better = value > highest
            best[better], highest[better] = at[better], value[better]
            if step < steps:
                at = ball.climb(at, victim.input_gradient(at, errors), steps)
    return best, highest


def smallest_perturbation(
    victim: Victim, aim: Aim, x: Array, box: Box, steps: int, rng: Generator
) -> tuple[Array, Array]:
    """Hartmann and Richter's Eq 10, by bisecting each point's radius: an upper bound on the least.

    Gives the perturbed points and their distances, which are infinite where none was found.
    """
    found = x.copy()
    low, high = np.zeros((len(x), 1)), np.full((len(x), 1), box.high - box.low)
    distances = np.where(aim(victim.outputs(x))[0] > 0, 0, np.inf)
    for _ in range(_HALVINGS):
        radius = (low + high) / 2
        at, value = pgd(victim, aim, x, Ball.about(x, radius, box), steps, 1, rng)
        reached, distance = value > 0, np.abs(at - x).max(axis=1)
        closer = reached & (distance < distances)
        found[closer], distances[closer] = at[closer], distance[closer]
        low, high = np.where(reached[:, None], (low, radius), (radius, high))
    return found, distances
