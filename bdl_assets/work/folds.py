"""Training the members of one fold of a table's model."""

from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import members
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.startup import working_clock
from bdl_assets.work.fitting import Fitted

VERSION = 1  # part of a fold's fit_id: raise it when the weights change
# The mean absolute error on training rows, in standard deviations. A constant's is below 1.
_DIVERGED_ABOVE = 2.0
_RETRIES, _CHECKED_ROWS = 3, 2000


@dataclass(frozen=True)
class FoldTask:
    problems: Problems  # a single problem
    key: int
    members: int


def train_fold(task: FoldTask, engine: Engine) -> Fitted:
    """One fit of several members. A member that diverges is trained again at half the rate."""
    start = working_clock()
    problems, keys = task.problems, np.array([task.key], np.uint64)
    weights = members.train(problems, keys, engine, task.members)  # [1, member, parameter]
    diverged = _diverged(problems, weights, engine)
    for _ in range(_RETRIES):
        if not diverged.any():
            break
        slower = replace(problems.training, learning_rate=problems.training.learning_rate / 2)
        problems = replace(problems, training=slower)
        weights[diverged] = members.train(problems, keys, engine, task.members)[diverged]
        diverged = _diverged(problems, weights, engine)
    fit = Fit(problems.network, problems.likelihood, problems.config, keys, {"weights": weights})
    status = "diverged" if diverged.any() else "ok"
    return Fitted(fit, [status], engine.name, working_clock() - start)


def _diverged(problems: Problems, weights: Array, engine: Engine) -> Array:
    """Whether each network is far worse than a constant, [fit, member]."""
    x, y = problems.x[:, :_CHECKED_ROWS], problems.y[:, None, :_CHECKED_ROWS]
    means = members.outputs(problems.network, weights, x, engine)[..., 0]
    return ~(np.abs(means - y).mean(axis=-1) < _DIVERGED_ABOVE)  # also true of NaN
