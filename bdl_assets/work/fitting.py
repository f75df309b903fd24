"""Fitting one batch: one method, variant and architecture on several datasets."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.work.scaling import Scaling, stack

COLLAPSED_BELOW = 0.01  # of y's standard deviation
DIVERGED_ABOVE = 1000.0  # likewise
_STATUS_DRAWS = 4


@dataclass(frozen=True)
class FitTask:
    method: str
    network: Network
    training: Training
    config: Any
    datasets: list[Dataset]
    keys: Array
    box: tuple[float, float] = (-math.inf, math.inf)  # of the inputs


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    statuses: list[str]
    engine: str
    seconds: float


@np.errstate(all="ignore")  # a diverged fit is a result
def fit_batch(task: FitTask, engine: Engine) -> Fitted:
    method = METHODS[task.method]
    train, validation = stack(task.datasets, "train"), stack(task.datasets, "validation")
    scaling = Scaling.of(train)
    x, y = scaling.inputs(train.x), scaling.targets(train.y)
    problems = Problems(task.network, task.training, task.config, x, y, scaling.box(*task.box))
    start = time.perf_counter()
    fit = method.fit(problems, task.keys, engine)
    seconds = time.perf_counter() - start
    fit = replace(fit, diagnostics=scaling.restore_evidence(fit.diagnostics, train.y.shape[1]))
    predictive = method.predict(fit, scaling.inputs(validation.x), _STATUS_DRAWS, engine)
    mean = scaling.restore(predictive).draws.mean(axis=1)
    return Fitted(
        fit, list(map(status, mean, validation.y, scaling.y_std[:, 0])), engine.name, seconds
    )


def status(prediction: Array, y: Array, training_std: float = 1.0) -> str:
    if prediction.ndim == 2:  # logits
        if not np.abs(prediction).max() <= DIVERGED_ABOVE**2:
            return "diverged"
        return "ok" if np.ptp(prediction.argmax(axis=1)) else "collapsed"
    std = y.std() if np.ptp(y) else training_std  # a table's fold may hold one value
    if not np.sqrt(np.square(prediction - y).mean()) <= DIVERGED_ABOVE * std:  # NaN too
        return "diverged"
    return "collapsed" if len(y) > 1 and prediction.std() < COLLAPSED_BELOW * std else "ok"
