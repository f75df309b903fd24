"""Training one network for each key: in the engine's own loop where possible.

That loop has neither plain SGD nor adversarial training (Hartmann and Richter, Eq 11), so those
take their steps here, with the engine's gradients.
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
from bdl_assets.nets.module import ModuleNetwork
from bdl_assets.nets.perturbation import Ball, Box


class AdamOptimiser:
    def __init__(self, like: Array) -> None:
        self._mean, self._square, self._count = np.zeros_like(like), np.zeros_like(like), 0

    def update(self, gradient: Array, rate: float) -> Array:
        """The step to subtract from the parameters."""
        self._count += 1
        bias_correction = math.sqrt(1 - 0.999**self._count) / (1 - 0.9**self._count)
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (np.square(gradient) - self._square)
        return rate * bias_correction * self._mean / (np.sqrt(self._square) + 1e-8)


def cosine_decay(step: int, steps: int) -> float:
    return (1 + math.cos(math.pi * step / steps)) / 2


def train(problems: Problems, keys: Array, engine: Engine, dropout: float = 0.0) -> Array:
    """[network, parameter]. Each problem takes an equal number of consecutive keys."""
    network, likelihood, training = problems.network, problems.likelihood, problems.training
    examples = problems.examples(len(keys) // len(problems.x))
    if isinstance(network, ModuleNetwork):
        weights = network.initial_weights(keys)
    else:
        weights = initial_weights(network, keys, training.initialisation)
        if training.in_engine:
            recipe = training.recipe(likelihood, dropout)
            return engine.train(network, weights, examples, keys, recipe)

    random = Streams("descent", keys)
    adam = AdamOptimiser(weights)
    weight_masks = np.ones(1, np.float32)
    batches = _batches(examples, training.batch_size, random)
    box = _box_per_network(problems, examples.source)
    for step, batch in zip(range(training.steps), batches, strict=False):
        if dropout:  # one mask for the whole batch, since `gradient` takes none
            masks = random.uniform(network.depth, network.width) >= dropout
            weight_masks = network.weight_factors(masks / (1 - dropout))
        masked_weights = weights * weight_masks
        if training.adversarial_radius:
            ball = Ball.about(batch.x, training.adversarial_radius, box)
            batch = replace(
                batch, x=_adversarial_inputs(problems, masked_weights, batch, ball, random, engine)
            )
        gradient = (
            engine.gradient(network, masked_weights, batch, likelihood.loss)[1]
            * weight_masks
            / batch.x.shape[1]
        )
        rate = training.learning_rate
        if training.schedule == "cosine":
            rate *= cosine_decay(step, training.steps)
        weights *= 1 - rate * training.weight_decay
        weights -= adam.update(gradient, rate) if training.optimiser == "adam" else rate * gradient
    return weights


def _batches(examples: Examples, size: int, random: Streams) -> Iterator[Examples]:
    sets, rows = examples.source[:, None], examples.x.shape[1]
    while True:
        order = random.permutation(rows)
        for start in range(0, rows, size):
            chosen = sets, order[:, start : start + size]
            yield Examples(examples.x[chosen], examples.y[chosen], np.arange(len(sets)))


def _box_per_network(problems: Problems, source: Array) -> Box:
    shape = (len(problems.x), 1, problems.network.inputs)

    def per_network(values: Array | float) -> Array:
        return np.broadcast_to(values, shape)[source].astype(np.float32)

    box = problems.box
    return Box(low=per_network(box.low), high=per_network(box.high), unit=per_network(box.unit))


def _adversarial_inputs(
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
