"""Scoring one batch of fits at several ensemble sizes."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split, scored_splits
from bdl_assets.evaluation import metrics, order
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.work.predicting import calibrated_ensembles, drawn
from bdl_assets.work.scaling import Scaling, stack

VERSION = 2  # raise it when a metric is added or changed: fits are scored again, not retrained
_CHUNK_VALUES = 2_000_000  # predictions held at once; more would not fit in the CPU's cache

Scores = dict[tuple[str, str], Array]  # (split, metric) -> [fit, size]


@dataclass(frozen=True)
class ScoreTask:
    method: str
    fit: Fit
    datasets: list[Dataset]
    sizes: tuple[int, ...]  # ascending
    polynomials: Array | None = None  # the true signals at order.NODES, [fit, node]
    is_trial: bool = False  # tuning reads only the validation error, so the rest is left out


@singledispatch
def score_batch(task: object, engine: Engine) -> Scores:
    """Each type of task registers the function that scores it."""
    raise TypeError(f"Nothing is registered to score a {type(task).__name__}.")


@score_batch.register
@np.errstate(all="ignore")  # a diverged fit has non-finite scores
def _score_by_method(task: ScoreTask, engine: Engine) -> Scores:
    points = sum(len(split.y) for split in scored_splits(task.datasets[0]).values())
    step = max(1, _CHUNK_VALUES // (points * task.sizes[-1]))
    score = _score_classification if task.fit.likelihood.classifies else _score_regression
    if task.is_trial:
        score = _score_trial
    chunks = [
        score(task, slice(start, start + step), engine)
        for start in range(0, len(task.datasets), step)
    ]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _score_trial(task: ScoreTask, rows: slice, engine: Engine) -> Scores:
    datasets, fit = task.datasets[rows], task.fit.take(rows)
    scaling = Scaling.of(stack(datasets, "train"), fit.likelihood)
    points = stack(datasets, "validation")
    draws = drawn(task.method, fit, scaling, points.x, task.sizes[-1], engine).draws
    means = np.stack([draws[:, :size].mean(axis=1) for size in task.sizes], axis=1)
    targets = {"l1": points.y, "signal_l1": points.signal}
    return {
        ("validation", name): np.abs(means - target[:, None]).mean(axis=-1)  # [fit, size]
        for name, target in targets.items()
    }


def _score_regression(task: ScoreTask, rows: slice, engine: Engine) -> Scores:
    datasets = task.datasets[rows]
    splits: dict[str, Split] = {
        split: stack(datasets, split) for split in ("test", "ood") if split in datasets[0]
    }
    if task.polynomials is not None:
        truth = task.polynomials[rows]
        splits["nodes"] = Split(np.broadcast_to(order.NODES, truth.shape)[..., None], truth, truth)
    fit = task.fit.take(rows)
    ensembles = calibrated_ensembles(task.method, fit, datasets, splits, task.sizes, engine)
    by_size = [_regression_scores(predictions, datasets[0]) for predictions in ensembles]
    return {name: np.stack([scores[name] for scores in by_size], axis=1) for name in by_size[0]}


def _regression_scores(predictions: dict[str, Calibrated], dataset: Dataset) -> Scores:
    """The scores at one ensemble size. `dataset` says which splits there are."""
    scores: Scores = {}
    for split, points in scored_splits(dataset).items():
        by_name = metrics.accuracy_scores(predictions[split].ensemble, points.has_signal)
        by_name |= metrics.uncertainty_scores(predictions[split])
        scores |= {(split, name): values for name, values in by_name.items()}
    if "nodes" in predictions:
        by_name = metrics.polynomial_scores(predictions["nodes"].ensemble)
        scores |= {("test", name): values for name, values in by_name.items()}
    return scores


def _score_classification(task: ScoreTask, rows: slice, engine: Engine) -> Scores:
    datasets, fit, scores = task.datasets[rows], task.fit.take(rows), {}
    scaling = Scaling.of(stack(datasets, "train"), fit.likelihood)
    for split in scored_splits(datasets[0]):
        points = stack(datasets, split)
        draws = drawn(task.method, fit, scaling, points.x, task.sizes[-1], engine).draws
        by_fit = [
            [metrics.classification_scores(logits[:size], y) for size in task.sizes]
            for logits, y in zip(draws, points.y, strict=True)
        ]
        for name in by_fit[0][0]:
            scores[split, name] = np.array([[score[name] for score in row] for row in by_fit])
    return scores
