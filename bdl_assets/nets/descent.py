"""Plain SGD, and adversarial training (Hartmann and Richter, Eq 11), on every engine.

Every random number is given, so that all engines follow the same path.
"""

import math
from dataclasses import dataclass
from typing import Any

from bdl_assets.core.arrays import Array, library_of
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.perturbation import Box

ADAM_BETA2 = 0.999  # the default decay of Adam's second moment


@dataclass(frozen=True, kw_only=True)
class Descent:
    likelihood: Likelihood
    adam: bool  # if false, plain SGD
    adam_beta2: float = ADAM_BETA2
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


def bias_correction(step: int, beta2: float = ADAM_BETA2) -> float:
    return math.sqrt(1 - beta2 ** (step + 1)) / (1 - 0.9 ** (step + 1))


def adam_step(means: Any, squares: Any, gradient: Any, rate: Any, beta2: float = ADAM_BETA2) -> Any:
    """What to subtract from the parameters. The moments are updated in place."""
    means += 0.1 * (gradient - means)
    squares += (1 - beta2) * (gradient * gradient - squares)
    return rate * means / (library_of(squares).sqrt(squares) + 1e-8)
