"""Training one recipe for a table's model, on some of the table's folds."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator, random_key
from bdl_assets.inference import descent
from bdl_assets.inference.mclmc import MCLMCConfig
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.inference.settings import Training
from bdl_assets.models.fit.sampling import sampled_members
from bdl_assets.models.predict.networks import Component, network_outputs
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.startup import working_clock
from bdl_assets.work.fitting import COLLAPSED_BELOW, Fitted, fit_batch

VERSION = 5  # part of the id of a recipe's fits: raise it when their weights change
MAX_VALUES = 20_000_000  # rows × features that bins or weights may bring a table up to
# Limits on a network's training error: against a constant's, and against the first member's.
_DIVERGED_ABOVE, _BEHIND_ABOVE = 2.0, 2.0
_RETRIES, _CHECKED_ROWS = 3, 500
_MAX_COPIES = 8  # of the mean row, where weights are given


@dataclass(frozen=True, kw_only=True)
class Fold:
    training: Array  # the indices of its rows
    key: int
    emphasis: Array  # [input]: a factor on each input while the networks train
    inputs: Array  # [row, input], of the whole table


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    component: Component  # without weights
    training: Training
    likelihood: Likelihood  # the head's, with the recipe's β
    dropout: float
    y: Array
    row_weights: Array
    folds: list[Fold]
    members: int = 1
    sampler: MCLMCConfig | None = None  # if the members are its draws
    trained: Array | None = None  # the first members, if they exist: [fold, member, parameter]


@fit_batch.register
@np.errstate(all="ignore")  # divergence is reported as a status
def train_recipe(job: TrainingJob, engine: Engine) -> Fitted:
    """A fit for each fold. It is the same whether or not its first member was given."""
    start, component = working_clock(), job.component
    given = np.empty((len(job.folds), 0)) if job.trained is None else job.trained
    weights, statuses = zip(
        *(_train_fold(job, *each, engine) for each in zip(job.folds, given, strict=True)),
        strict=True,
    )
    keys = np.array([fold.key for fold in job.folds], np.uint64)
    arrays = {"weights": np.stack(weights)}
    fit = Fit(component.network, job.likelihood, None, keys, arrays)
    return Fitted(fit, list(statuses), engine.name, working_clock() - start)


def _train_fold(job: TrainingJob, fold: Fold, given: Array, engine: Engine) -> tuple[Array, str]:
    """A member that diverges, or falls far behind the first, is trained anew at half the rate."""
    weights, component = list(given), job.component
    if len(weights) == job.members:
        return np.stack(weights), _status(job, fold, weights[0])
    # A posterior would take more rows for more evidence, so their number stays.
    copies = 1 if job.sampler else _MAX_COPIES
    rows = repeated_by_weight(
        fold.training, job.row_weights, len(component.features), fold.key, copies
    )
    emphasis = fold.emphasis[component.features.source].astype(np.float32)
    x, y = component.features(fold.inputs, rows), job.y[rows]
    if component.features.exposure is not None:  # it belongs to the loss, and not to the network
        x, y = x[:, :-1].astype(np.float32), np.column_stack([y, x[:, -1]])
    y = component.head.targets(y)
    step = max(1, len(rows) // _CHECKED_ROWS)
    error = partial(_training_error, component, x[::step].copy(), y[::step])
    x *= emphasis
    likelihood, diverged = job.likelihood, False
    if job.sampler:
        problems = Problems(
            component.network, likelihood, job.training, job.sampler, x[None], y[None]
        )
        drawn = sampled_members(problems, fold.key, engine)
        component.network.unflatten(drawn)[0][0][:] *= emphasis[:, None]
        weights, diverged = list(drawn), not all(error(each) <= _DIVERGED_ABOVE for each in drawn)
    while len(weights) < job.members:
        limit = (
            min(_DIVERGED_ABOVE, _BEHIND_ABOVE * error(weights[0])) if weights else _DIVERGED_ABOVE
        )
        for halvings in range(1 + _RETRIES):
            # A start whose variances overflow diverges at any rate, so a retry starts elsewhere.
            attempt = [halvings] if halvings else []
            keys = np.array([random_key(fold.key, len(weights), *attempt)], np.uint64)
            rate = job.training.learning_rate / 2**halvings
            training = replace(job.training, learning_rate=rate)
            problems = Problems(component.network, likelihood, training, None, x[None], y[None])
            [member] = descent.train(problems, keys, engine, job.dropout)
            # The first layer takes the emphasis in, so that predictions need not know of it.
            component.network.unflatten(member)[0][0][:] *= emphasis[:, None]
            if (found := error(member)) <= limit:
                break
        diverged |= not found <= _DIVERGED_ABOVE
        weights.append(member)
    return np.stack(weights), "diverged" if diverged else _status(job, fold, weights[0])


def _status(job: TrainingJob, fold: Fold, weights: Array) -> str:
    """A network has collapsed if its outputs hardly depend on the inputs."""
    x = job.component.features(fold.inputs, fold.training[:_CHECKED_ROWS])
    spread = (
        network_outputs(job.component.network, weights[None], x[:, : len(job.component.features)])[
            0
        ]
        .std(axis=0)
        .max()
    )
    return "collapsed" if spread < COLLAPSED_BELOW and fold.emphasis.any() else "ok"


def repeated_by_weight(
    rows: Array, row_weights: Array, features: int, key: int, copies: int = _MAX_COPIES
) -> Array:
    """These rows, each about as often as its weight asks, by systematic resampling."""
    if not np.ptp(weights := row_weights[rows]):
        return rows
    total = np.clip(MAX_VALUES // features, len(rows), copies * len(rows))
    ends = weights.cumsum() * total / weights.sum() + generator("resampling", key).random()
    return np.repeat(rows, np.diff(ends.astype(int), prepend=0))


def _training_error(component: Component, x: Array, y: Array, weights: Array) -> float:
    """One network's mean absolute error or cross-entropy, scaled so that a constant's is near 1."""
    [outputs] = network_outputs(component.network, weights[None], x)
    if not np.isfinite(outputs).all():
        return np.inf
    if component.head.likelihood.classifies:
        labels = component.head.likelihood.targets(y)
        return (
            -(labels * log_softmax(outputs, axis=1)).sum()
            / labels.sum().clip(1e-30)
            / np.log(outputs.shape[1])
        )
    return np.abs(outputs[:, 0] - y).mean() / max(1, np.abs(y).mean())
