"""Training one network for each key: by the engine's own loop, or else by steps taken here.

Plain gradient descent and adversarial training (Hartmann and Richter, Eq 11) are taken here.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference.method import Problems
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.perturbation import Ball, Box


class Adam:
    def __init__(self, like: Array) -> None:
        self._mean, self._square, self._count = np.zeros_like(like), np.zeros_like(like), 0

    def move(self, slope: Array, rate: float) -> Array:
        """What to subtract from the values."""
        self._count += 1
        unbiased = math.sqrt(1 - 0.999**self._count) / (1 - 0.9**self._count)
        self._mean += 0.1 * (slope - self._mean)
        self._square += 0.001 * (np.square(slope) - self._square)
        return rate * unbiased * self._mean / (np.sqrt(self._square) + 1e-8)


def cosine(step: int, steps: int) -> float:
    return (1 + math.cos(math.pi * step / steps)) / 2


def train(problems: Problems, keys: Array, engine: Engine, dropout: float = 0.0) -> Array:
    """[network, parameter]. Each problem has equally many consecutive keys."""
    network, likelihood, training = problems.network, problems.likelihood, problems.training
    weights = initial_weights(network, keys, training.initialisation)
    examples = problems.examples(len(keys) // len(problems.x))
    if training.in_engine:
        return engine.train(network, weights, examples, keys, training.recipe(likelihood, dropout))

    random, adam, kept = Streams("descent", keys), Adam(weights), np.ones(1, np.float32)
    batches = _batches(examples, training.batch_size, random)
    box = _box_of_each(problems, examples.source)
    for step, batch in zip(range(training.steps), batches, strict=False):
        if dropout:  # one mask for the whole batch, since `gradient` takes none
            masks = random.uniform(network.depth, network.width) >= dropout
            kept = network.weight_factors(masks / (1 - dropout))
        thinned = weights * kept
        if training.adversarial_radius:
            ball = Ball.about(batch.x, training.adversarial_radius, box)
            batch = replace(batch, x=_worst(problems, thinned, batch, ball, random, engine))
        slope = (
            engine.gradient(network, thinned, batch, likelihood.loss)[1] * kept / batch.x.shape[1]
        )
        rate = training.learning_rate * cosine(
            step * (training.schedule == "cosine"), training.steps
        )
        weights *= 1 - rate * training.weight_decay
        weights -= adam.move(slope, rate) if training.optimiser == "adam" else rate * slope
    return weights


def _batches(examples: Examples, size: int, random: Streams) -> Iterator[Examples]:
    sets, rows = examples.source[:, None], examples.x.shape[1]
    while True:
        order = random.permutation(rows)
        for start in range(0, rows, size):
            chosen = sets, order[:, start : start + size]
            yield Examples(examples.x[chosen], examples.y[chosen], np.arange(len(sets)))


def _box_of_each(problems: Problems, source: Array) -> Box:
    shape = (len(problems.x), 1, problems.network.inputs)
    parts = vars(problems.box).values()
    return Box(*(np.broadcast_to(part, shape)[source].astype(np.float32) for part in parts))


def _worst(
    problems: Problems, weights: Array, batch: Examples, ball: Ball, random: Streams, engine: Engine
) -> Array:
    """The inner maximum of Eq 11, by projected gradient ascent from a random start."""
    network, steps = problems.network, problems.training.adversarial_steps
    x = ball.point(random.uniform(*batch.x.shape[1:]))
    for _ in range(steps):
        outputs = engine.predict(network, weights, x)[:, 0]
        errors = problems.likelihood.ascent_direction(outputs, batch.y)
        x = ball.climb(x, engine.input_gradient(network, weights, x, errors), steps)
    return x
