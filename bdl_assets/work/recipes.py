"""Training and scoring one recipe for a table's model, on some of the table's folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_softmax, softmax

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator, random_key
from bdl_assets.evaluation.errors import class_errors
from bdl_assets.evaluation.quantiles import CRPS_LEVELS, Quantiles, Recalibration, crps
from bdl_assets.inference import descent, members
from bdl_assets.inference.mclmc import MCLMCConfig
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.nets.startup import working_clock
from bdl_assets.work.features import Features
from bdl_assets.work.fitting import COLLAPSED_BELOW, Fitted, fit_batch
from bdl_assets.work.heads import ClassHead, Head
from bdl_assets.work.sampling import sampled_members
from bdl_assets.work.scoring import Scores, score_batch

VERSION = 3  # part of the id of a recipe's fits: raise it when their weights change
MAX_VALUES = 20_000_000  # rows × features that bins or weights may bring a table up to
# Limits on a network's training error: against a constant's, and against the first member's.
_DIVERGED_ABOVE, _BEHIND_ABOVE = 2.0, 2.0
_RETRIES, _CHECKED_ROWS, _SCORED_ROWS = 3, 500, 5_000
_MAX_COPIES = 8  # of the mean row, where weights are given


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """What turns a recipe's weights and a table's inputs into predictions."""

    features: Features
    head: Head
    network: Network
    floor: float  # 0 for a target that is never negative, and otherwise −∞

    def outputs(self, weights: Array, x: Array, engine: Engine) -> Array:
        """[member, row, output] for weights [member, parameter] and features x."""
        return members.outputs(self.network, weights[None], x[None], engine)[0].astype(float)

    def raw(self, outputs: Array) -> Quantiles:
        """The distribution before recalibration and floor, from [fold, member, row, output]."""
        assert not isinstance(self.head, ClassHead)
        parameters = sum(map(self.head.parameters, outputs)) / len(outputs)
        return Quantiles.of(self.head.quantiles(np.asarray(parameters)), -np.inf)

    def calibrated(self, raw: Quantiles, recalibration: Recalibration) -> Quantiles:
        return Quantiles.of(raw.at_logits(recalibration.logits), self.floor)

    def predict(self, weights: Array, inputs: Array, rows: Array, engine: Engine) -> Quantiles:
        """One fold's raw distribution for these rows."""
        return self.raw(self.outputs(weights, self.features(inputs, rows), engine)[None])


@dataclass(frozen=True, kw_only=True)
class Fold:
    training: Array  # the indices of its rows
    held_out: Array
    key: int
    emphasis: Array  # [input]: a factor on each input while the networks train


def halves(held_out: Array) -> dict[str, Array]:
    """A fold's held-out rows as a study's two splits. A single row has to serve as both."""
    return {"validation": held_out[::2], "test": held_out[1::2] if len(held_out) > 1 else held_out}


@dataclass(frozen=True, kw_only=True)
class RecipeTask:
    predictor: Predictor
    training: Training
    likelihood: Likelihood  # the head's, with the recipe's β
    dropout: float
    inputs: Array  # [row, input], of the whole table
    y: Array
    row_weights: Array
    folds: list[Fold]
    members: int = 1
    sampler: MCLMCConfig | None = None  # if the members are its draws
    trained: Array | None = None  # the first members, if they exist: [fold, member, parameter]


@fit_batch.register
@np.errstate(all="ignore")  # divergence is reported as a status
def train_recipe(task: RecipeTask, engine: Engine) -> Fitted:
    """A fit for each fold. It is the same whether or not its first member was given."""
    start, predictor = working_clock(), task.predictor
    given = np.empty((len(task.folds), 0)) if task.trained is None else task.trained
    weights, statuses = zip(
        *(_train_fold(task, *each, engine) for each in zip(task.folds, given, strict=True)),
        strict=True,
    )
    keys = np.array([fold.key for fold in task.folds], np.uint64)
    arrays = {"weights": np.stack(weights)}
    fit = Fit(predictor.network, task.likelihood, None, keys, arrays)
    return Fitted(fit, list(statuses), engine.name, working_clock() - start)


def _train_fold(task: RecipeTask, fold: Fold, given: Array, engine: Engine) -> tuple[Array, str]:
    """A member that diverges, or falls far behind the first, is trained again at half the rate."""
    weights, predictor = list(given), task.predictor
    if len(weights) == task.members:
        return np.stack(weights), _status(task, fold, weights[0], engine)
    # A posterior would take more rows for more evidence, so their number stays.
    copies = 1 if task.sampler else _MAX_COPIES
    rows = repeated_by_weight(
        fold.training, task.row_weights, len(predictor.features), fold.key, copies
    )
    emphasis = fold.emphasis[predictor.features.source].astype(np.float32)
    x, y = predictor.features(task.inputs, rows), predictor.head.targets(task.y[rows])
    step = max(1, len(rows) // _CHECKED_ROWS)
    error = partial(_training_error, predictor, x[::step].copy(), y[::step], engine)
    x *= emphasis
    likelihood, diverged = task.likelihood, False
    if task.sampler:
        problems = Problems(
            predictor.network, likelihood, task.training, task.sampler, x[None], y[None]
        )
        drawn = sampled_members(problems, fold.key, engine)
        predictor.network.unflatten(drawn)[0][0][:] *= emphasis[:, None]
        weights, diverged = list(drawn), not all(error(each) <= _DIVERGED_ABOVE for each in drawn)
    while len(weights) < task.members:
        keys = np.array([random_key(fold.key, len(weights))], np.uint64)
        limit = (
            min(_DIVERGED_ABOVE, _BEHIND_ABOVE * error(weights[0])) if weights else _DIVERGED_ABOVE
        )
        for halvings in range(1 + _RETRIES):
            rate = task.training.learning_rate / 2**halvings
            training = replace(task.training, learning_rate=rate)
            problems = Problems(predictor.network, likelihood, training, None, x[None], y[None])
            [member] = descent.train(problems, keys, engine, task.dropout)
            # The first layer takes the emphasis in, so that predictions need not know of it.
            predictor.network.unflatten(member)[0][0][:] *= emphasis[:, None]
            if (found := error(member)) <= limit:
                break
        diverged |= not found <= _DIVERGED_ABOVE
        weights.append(member)
    return np.stack(weights), "diverged" if diverged else _status(task, fold, weights[0], engine)


def _status(task: RecipeTask, fold: Fold, weights: Array, engine: Engine) -> str:
    """A network has collapsed if its outputs hardly depend on the inputs."""
    x = task.predictor.features(task.inputs, fold.training[:_CHECKED_ROWS])
    spread = task.predictor.outputs(weights[None], x, engine)[0].std(axis=0).max()
    return "collapsed" if spread < COLLAPSED_BELOW else "ok"


def repeated_by_weight(
    rows: Array, row_weights: Array, features: int, key: int, copies: int = _MAX_COPIES
) -> Array:
    """These rows, each about as often as its weight asks, by systematic resampling."""
    if not np.ptp(weights := row_weights[rows]):
        return rows
    total = np.clip(MAX_VALUES // features, len(rows), copies * len(rows))
    ends = weights.cumsum() * total / weights.sum() + generator("resampling", key).random()
    return np.repeat(rows, np.diff(ends.astype(int), prepend=0))


def _training_error(
    predictor: Predictor, x: Array, y: Array, engine: Engine, weights: Array
) -> float:
    """One network's mean absolute error or cross-entropy, scaled so that a constant's is near 1."""
    [outputs] = predictor.outputs(weights[None], x, engine)
    if not np.isfinite(outputs).all():
        return np.inf
    if predictor.head.likelihood.classifies:
        labels = predictor.head.likelihood.targets(y)
        return -(labels * log_softmax(outputs, axis=1)).sum(axis=1).mean() / np.log(
            outputs.shape[1]
        )
    return np.abs(outputs[:, 0] - y).mean() / max(1, np.abs(y).mean())


@dataclass(frozen=True)
class RecipeScoreTask:
    task: RecipeTask  # with the weights to score as `trained`


@score_batch.register
@np.errstate(all="ignore")  # a diverged fit has non-finite scores
def score_recipe(scoring: RecipeScoreTask, engine: Engine) -> Scores:
    """Each fold's scores. As in every study, the validation rows calibrate."""
    task = scoring.task
    assert task.trained is not None
    by_fold = [
        dict(_fold_scores(task, fold, weights, engine))
        for fold, weights in zip(task.folds, task.trained, strict=True)
    ]
    return {name: np.array([[scores[name]] for scores in by_fold]) for name in by_fold[0]}


def _fold_scores(
    task: RecipeTask, fold: Fold, weights: Array, engine: Engine
) -> Iterator[tuple[tuple[str, str], float]]:
    splits = {
        name: rows[:: 1 + len(rows) // _SCORED_ROWS] for name, rows in halves(fold.held_out).items()
    }
    if isinstance(task.predictor.head, ClassHead):
        yield from _class_scores(task, splits, weights, engine)
        return
    raw = {
        name: task.predictor.predict(weights, task.inputs, rows, engine)
        for name, rows in splits.items()
    }
    calibrating = splits["validation"]
    masses = calibration_masses(task.row_weights[calibrating], np.arange(len(calibrating)))
    recalibration = Recalibration.fit(raw["validation"].scores(task.y[calibrating]), masses)
    for split, rows in splits.items():
        y, predicted = task.y[rows], task.predictor.calibrated(raw[split], recalibration)
        errors, (lower, upper) = y - predicted.mean, predicted.interval(0.9)
        by_row = {
            "l1": np.abs(errors),
            "l2": np.square(errors),
            "nll": -predicted.log_density(y),
            "crps": crps(predicted.at(CRPS_LEVELS), y),
            "coverage_90": (lower <= y) & (y <= upper),
            "interval_width_90": upper - lower,
        }
        for metric, values in by_row.items():
            mean = np.average(values, weights=task.row_weights[rows])
            yield (split, metric), float(np.sqrt(mean) if metric == "l2" else mean)


def _class_scores(
    task: RecipeTask, splits: dict[str, Array], weights: Array, engine: Engine
) -> Iterator[tuple[tuple[str, str], float]]:
    for split, rows in splits.items():
        logits = task.predictor.outputs(weights, task.predictor.features(task.inputs, rows), engine)
        errors = class_errors(
            softmax(logits, axis=-1).mean(axis=0), task.y[rows], task.row_weights[rows]
        )
        yield (split, "nll"), errors["log_loss"]
        yield (split, "error_rate"), errors["error_rate"]


def calibration_masses(weights: Array, units: Array) -> Array:
    """Each row's mass in a calibration. They add up to the effective number of units.

    A unit is a row or a group. It counts by its rows' mean weight, however many rows it has.
    """
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    masses = weights / sizes[unit]
    by_unit = np.bincount(unit, masses)
    return masses * by_unit.sum() / np.square(by_unit).sum()  # Kish's effective sample size
