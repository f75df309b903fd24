"""Plain SGD, and adversarial training (Hartmann and Richter, Eq 11), on every engine.

Every random number is given, so that all engines follow the same path.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from bdl_assets.core.arrays import Array, library_of
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.loops import Arrays, Passes
from bdl_assets.nets.perturbation import Ball, Box

if TYPE_CHECKING:
    from bdl_assets.nets.engine import Engine, Examples
    from bdl_assets.nets.likelihood import Likelihood


@dataclass(frozen=True, kw_only=True)
class Descent:
    likelihood: "Likelihood"
    adam: bool  # if false, plain SGD
    dropout: float
    # The attack on each batch is projected gradient ascent from a random start; radius 0 is none.
    radius: float
    attack_steps: int
    box: Box  # of float32 arrays [network, 1, input]


@dataclass(frozen=True, kw_only=True)
class Steps:
    """What to do in each of the next steps."""

    rates: Array  # [step]; Adam's include its bias correction
    decays: Array  # [step]: the factor on the weights
    sizes: Array  # [step]: the rows of the batch. The arrays below are padded to the largest.
    rows: Array  # [network, step, row of the batch]
    masks: Array  # [network, step, depth × width]: one for the whole batch; empty without dropout
    starts: Array  # [network, step, row × input]: where in its ball each attack starts; or empty


def bias_correction(step: int) -> float:
    return math.sqrt(1 - 0.999 ** (step + 1)) / (1 - 0.9 ** (step + 1))


def adam_step(means: Any, squares: Any, gradient: Any, rate: Any) -> Any:
    """What to subtract from the parameters. The moments are updated in place."""
    means += 0.1 * (gradient - means)
    squares += 0.001 * (gradient * gradient - squares)
    return rate * means / (library_of(squares).sqrt(squares) + 1e-8)


def descend_in_a_loop(
    engine: "Engine",
    network: Network,
    weights: Array,
    examples: "Examples",
    descent: Descent,
    steps: Iterable[Steps],
) -> Array:
    """`Engine.descend`, for an engine that has no kernel for it."""
    weights = np.array(weights, np.float32)[:, None]
    state = {"weights": weights, "means": np.zeros_like(weights), "squares": np.zeros_like(weights)}
    loop = engine.loop(network, descent.likelihood.loss, partial(_step, descent))
    loop(state, (each for some in steps for each in _given(network, examples, descent, some)))
    return weights[:, 0]


def _given(
    network: Network, examples: "Examples", descent: Descent, steps: Steps
) -> Iterator[Arrays]:
    for i, size in enumerate(steps.sizes):
        chosen = examples.source[:, None], steps.rows[:, i, :size]
        x, factors = examples.x[chosen].astype(np.float32), np.ones(1, np.float32)
        if descent.dropout:
            masks = steps.masks[:, i].reshape(-1, 1, network.depth, network.width)
            factors = network.weight_factors(masks)
        given = {"x": x, "y": examples.y[chosen].astype(np.float32), "factors": factors}
        if descent.radius:
            ball = Ball.about(x, descent.radius, descent.box)
            given |= vars(ball) | {
                "x": ball.point(steps.starts[:, i, : x[0].size].reshape(x.shape))
            }
        yield given | {"rate": np.float32(steps.rates[i]), "decay": np.float32(steps.decays[i])}


def _step(descent: Descent, passes: Passes, now: SimpleNamespace) -> None:
    masked, x = now.weights * now.factors, now.x
    for _ in range(descent.attack_steps if descent.radius else 0):
        errors = descent.likelihood.ascent_direction(passes.outputs(masked, x), now.y[:, None])
        gradient = passes.input_gradient(masked, x, errors)[:, 0]
        x = Ball(now.low, now.high, now.radius).climb(x, gradient, descent.attack_steps)
    gradient = passes.gradient(masked, x, now.y)[1] * now.factors / x.shape[1]
    now.weights *= now.decay
    if descent.adam:
        now.weights -= adam_step(now.means, now.squares, gradient, now.rate)
    else:
        now.weights -= now.rate * gradient
