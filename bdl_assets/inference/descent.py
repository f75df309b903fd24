"""Training one network for each key, by Adam or plain SGD, and with or without an attack."""

import math
from collections.abc import Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference.method import Problems
from bdl_assets.nets.descent import Descent, Steps, bias_correction
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.module import ModuleNetwork
from bdl_assets.nets.perturbation import Box

_NUMBERS_AT_ONCE = 2_000_000  # that are drawn for all networks together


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
        if training.is_plain_adam:
            recipe = training.recipe(likelihood, dropout)
            return engine.train(network, weights, examples, keys, recipe)
    descent = Descent(
        likelihood=likelihood,
        adam=training.optimiser == "adam",
        adam_beta2=training.adam_beta2,
        dropout=dropout,
        radius=training.adversarial_radius,
        attack_steps=training.adversarial_steps,
        box=_box_per_network(problems, examples.source),
    )
    steps = _steps(problems, descent, Streams("descent", keys))
    return engine.descend(network, weights, examples, descent, steps)


def _steps(problems: Problems, descent: Descent, random: Streams) -> Iterator[Steps]:
    """An epoch draws its order, and then each of its steps a mask and the start of an attack."""
    network, training, rows = problems.network, problems.training, problems.x.shape[1]
    batch = min(training.batch_size, rows)
    units, inputs = network.depth * network.width * bool(descent.dropout), 0
    if descent.radius:
        inputs = network.inputs
    per_epoch, each = math.ceil(rows / batch), units + batch * inputs
    at_once = max(1, _NUMBERS_AT_ONCE // (len(random) * (each + batch)))
    order = np.zeros((len(random), per_epoch * batch), np.int64)
    for first in range(0, training.steps, at_once):
        numbers = np.arange(first, min(first + at_once, training.steps))
        sizes = np.minimum(rows - numbers % per_epoch * batch, batch)
        chosen = np.empty((len(random), len(numbers), batch), np.int64)
        uniform = np.zeros((len(random), len(numbers) * each), np.float32)
        for run in np.split(numbers - first, np.flatnonzero(numbers[1:] % per_epoch == 0) + 1):
            if numbers[run[0]] % per_epoch == 0:
                order[:, :rows] = random.permutation(rows)
            chosen[:, run] = order.reshape(len(order), -1, batch)[:, numbers[run] % per_epoch]
            if count := len(run) * units + sizes[run].sum() * inputs:
                uniform[:, run[0] * each :][:, :count] = random.uniform(count)
        by_step = uniform.reshape(len(random), len(numbers), each)
        rates = np.full(len(numbers), training.learning_rate)
        if training.schedule == "cosine":
            rates *= [cosine_decay(step, training.steps) for step in numbers.tolist()]
        corrections = [bias_correction(step, descent.adam_beta2) for step in numbers.tolist()]
        yield Steps(
            rates=rates * (corrections if descent.adam else 1),
            decays=1 - rates * training.weight_decay,
            sizes=sizes,
            rows=chosen,
            masks=(by_step[..., :units] >= descent.dropout) * np.float32(1 / (1 - descent.dropout)),
            starts=by_step[..., units:],
        )


def _box_per_network(problems: Problems, source: Array) -> Box:
    shape = (len(problems.x), 1, problems.network.inputs)

    def per_network(values: Array | float) -> Array:
        return np.broadcast_to(values, shape)[source].astype(np.float32)

    box = problems.box
    return Box(low=per_network(box.low), high=per_network(box.high), unit=per_network(box.unit))
