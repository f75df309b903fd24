"""Training the members of one fold of a table's model."""

from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import members
from bdl_assets.inference.method import Problems
from bdl_assets.nets.engine import Engine

_BLOWN = 2.0  # mean error on training rows, in standard deviations; a constant has under 1
_RETRIES, _CHECKED_ROWS = 3, 2000


@dataclass(frozen=True)
class FoldTask:
    problems: Problems  # one
    key: int
    members: int


def train_fold(task: FoldTask, engine: Engine) -> Array:
    """[member, parameter]. A member that blows up is trained again at half the rate."""
    problems, keys = task.problems, np.array([task.key], np.uint64)
    x, y, training = problems.x[:, :_CHECKED_ROWS], problems.y[0, :_CHECKED_ROWS], problems.training
    weights = members.train(problems, keys, engine, task.members)[0]
    for _ in range(_RETRIES):
        means = members.outputs(problems.network, weights[None], x, engine)[0, ..., 0]
        blown = ~(np.abs(means - y).mean(axis=1) < _BLOWN)  # NaN too
        if not blown.any():
            break
        training = replace(training, learning_rate=training.learning_rate / 2)
        again = members.train(replace(problems, training=training), keys, engine, task.members)[0]
        weights[blown] = again[blown]
    return weights
