"""Fitting one batch: one method, variant and architecture on several datasets."""

import math
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import PluginError
from bdl_assets.data.dataset import Dataset
from bdl_assets.inference import ALL_METHODS
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.module import engine_for
from bdl_assets.nets.startup import working_clock
from bdl_assets.work.scaling import Scaling, stack

# In standard deviations of y: the spread of the predictions, and their error.
COLLAPSED_BELOW, DIVERGED_ABOVE = 0.01, 1000.0
_STATUS_DRAWS = 4


@dataclass(frozen=True)
class FitTask:
    method: str
    network: Network
    likelihood: Likelihood
    training: Training
    config: Any
    datasets: list[Dataset]
    keys: Array
    box: tuple[float, float] = (-math.inf, math.inf)  # the range of the inputs


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    statuses: list[str]
    engine: str
    seconds: float  # without start-up, such as compiling kernels
    # By position in the task, why a user's code failed. The fit and the statuses leave those out.
    errors: dict[int, str] = field(default_factory=dict)


@singledispatch
def fit_batch(task: object, engine: Engine) -> Fitted:
    """Each type of task registers the function that fits it."""
    raise TypeError(f"Nothing is registered to fit a {type(task).__name__}.")


@fit_batch.register
def _fit_unless_its_network_fails(task: FitTask, engine: Engine) -> Fitted:
    try:
        return _fit_by_method(task, engine_for(task.network, engine))
    except PluginError as error:
        nothing = Fit(task.network, task.likelihood, None, task.keys[:0], {})
        return Fitted(nothing, [], engine.name, 0, dict.fromkeys(range(len(task.keys)), str(error)))


@np.errstate(all="ignore")  # divergence is reported as a status
def _fit_by_method(task: FitTask, engine: Engine) -> Fitted:
    method, likelihood = ALL_METHODS[task.method], task.likelihood
    if likelihood.classifies and not method.CAPABILITIES.classifies:
        raise InputError(f"The method {task.method} cannot classify. Use another method.")
    train, validation = stack(task.datasets, "train"), stack(task.datasets, "validation")
    scaling = Scaling.of(train, likelihood)
    problems = Problems(
        network=task.network,
        likelihood=likelihood,
        training=task.training,
        config=task.config,
        x=scaling.inputs(train.x),
        y=scaling.targets(train.y),
        box=scaling.box(*task.box),
        ood_x=scaling.inputs(stack(task.datasets, "ood").x) if "ood" in task.datasets[0] else None,
    )
    start = working_clock()
    fit = method.fit(problems, task.keys, engine)
    seconds = working_clock() - start
    if evidence := method.CAPABILITIES.evidence:
        diagnostics = scaling.restore_evidence(fit.diagnostics, evidence, rows=train.y.shape[1])
        fit = replace(fit, diagnostics=diagnostics)
    predictive = method.predict(fit, scaling.inputs(validation.x), _STATUS_DRAWS, engine)
    means = scaling.restore(predictive).draws.mean(axis=1)
    if likelihood.classifies:
        statuses = list(map(classification_status, means))
    else:
        statuses = regression_statuses(means, validation.y, scaling.y_std[:, 0])
    return Fitted(fit, statuses, engine.name, seconds)


def classification_status(logits: Array) -> str:
    """Judge one fit by its mean logits on the validation rows, [point, class]."""
    if not np.abs(logits).max() <= DIVERGED_ABOVE**2:  # also true of NaN
        return "diverged"
    return "ok" if np.ptp(logits.argmax(axis=1)) else "collapsed"


def regression_statuses(predictions: Array, y: Array, training_std: Array) -> list[str]:
    """Judge each fit by its mean prediction on the validation rows, [fit, point]."""
    std = np.where(np.ptp(y, axis=1), y.std(axis=1), training_std)  # a fold's y may be constant
    error = np.sqrt(np.square(predictions - y).mean(axis=1))
    collapsed = (predictions.std(axis=1) < COLLAPSED_BELOW * std) & (y.shape[1] > 1)
    finite = error <= DIVERGED_ABOVE * std  # false for NaN
    return np.where(finite, np.where(collapsed, "collapsed", "ok"), "diverged").tolist()
