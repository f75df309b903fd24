"""`Engine.loop` and `Engine.descend`, built on the other methods of an engine that lacks them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.descent import Descent, Steps, adam_step
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.loops import Arrays, Passes, Step
from bdl_assets.nets.loss import Loss
from bdl_assets.nets.perturbation import Ball


@dataclass(frozen=True)
class HostLoop:
    """The `Loop` and the `Passes` of an engine that computes where NumPy does."""

    engine: Engine
    network: Network
    loss: Loss
    step: Step

    def __call__(self, state: Arrays, given: Iterable[Arrays]) -> None:
        for arrays in given:
            self.step(self, SimpleNamespace(**state, **arrays))

    def gradient(self, weights: Array, x: Array, y: Array) -> tuple[Array, Array]:
        examples = Examples(x, y, np.arange(len(x)).repeat(weights.shape[1]))
        total, gradient = self.engine.gradient(self.network, _flat(weights), examples, self.loss)
        return total.reshape(weights.shape[:2]), gradient.reshape(weights.shape)

    def outputs(self, weights: Array, x: Array) -> Array:
        outputs = self.engine.predict(self.network, _flat(weights), x.repeat(weights.shape[1], 0))
        return outputs.reshape(*weights.shape[:2], *outputs.shape[2:])

    def input_gradient(self, weights: Array, x: Array, errors: Array) -> Array:
        inputs = x.repeat(weights.shape[1], 0)
        gradient = self.engine.input_gradient(self.network, _flat(weights), inputs, _flat(errors))
        return gradient.reshape(*weights.shape[:2], *x.shape[1:])


def _flat(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])


def descend_in_a_loop(
    engine: Engine,
    network: Network,
    weights: Array,
    examples: Examples,
    descent: Descent,
    steps: Iterable[Steps],
) -> Array:
    """`Engine.descend`, for an engine that has no kernel for it."""
    weights = np.array(weights, np.float32)[:, None]
    state = {"weights": weights, "means": np.zeros_like(weights), "squares": np.zeros_like(weights)}
    loop = engine.loop(network, descent.likelihood.loss, partial(_step, descent))
    loop(
        state, (each for chunk in steps for each in _step_inputs(network, examples, descent, chunk))
    )
    return weights[:, 0]


def _step_inputs(
    network: Network, examples: Examples, descent: Descent, steps: Steps
) -> Iterator[Arrays]:
    for i, size in enumerate(steps.sizes):
        batch = examples.source[:, None], steps.rows[:, i, :size]
        x, factors = examples.x[batch].astype(np.float32), np.ones(1, np.float32)
        if descent.dropout:
            masks = steps.masks[:, i].reshape(-1, 1, network.depth, network.width)
            factors = network.weight_factors(masks)
        inputs = {"x": x, "y": examples.y[batch].astype(np.float32), "factors": factors}
        if descent.radius:
            ball = Ball.about(x, descent.radius, descent.box)
            inputs |= vars(ball) | {
                "x": ball.point(steps.starts[:, i, : x[0].size].reshape(x.shape))
            }
        yield inputs | {"rate": np.float32(steps.rates[i]), "decay": np.float32(steps.decays[i])}


def _step(descent: Descent, passes: Passes, now: SimpleNamespace) -> None:
    masked, x = now.weights * now.factors, now.x
    for _ in range(descent.attack_steps if descent.radius else 0):
        errors = descent.likelihood.ascent_direction(passes.outputs(masked, x), now.y[:, None])
        gradient = passes.input_gradient(masked, x, errors)[:, 0]
        x = Ball(now.low, now.high, now.radius).climb(x, gradient, descent.attack_steps)
    gradient = passes.gradient(masked, x, now.y)[1] * now.factors / x.shape[1]
    now.weights *= now.decay
    if descent.adam:
        now.weights -= adam_step(now.means, now.squares, gradient, now.rate, descent.adam_beta2)
    else:
        now.weights -= now.rate * gradient
