"""Scoring one batch of fits at several ensemble sizes."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split, scored_splits
from bdl_assets.evaluation import classes, order
from bdl_assets.evaluation.accuracy import ACCURACY, WITHOUT_SIGNAL
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.uncertainty import UNCERTAINTY
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.work.predicting import calibrated_ensembles
from bdl_assets.work.scaling import Scaling, stack

VERSION = 1  # raise it when a metric is added or changed: fits are scored again, not retrained
_CHUNK_VALUES = 2_000_000  # draws held at once; more would only leave the cache

Scores = dict[tuple[str, str], Array]  # (split, metric) -> [fit, size]


@dataclass(frozen=True)
class ScoreTask:
    method: str
    fit: Fit
    datasets: list[Dataset]
    sizes: tuple[int, ...]  # ascending
    polynomials: Array | None = None  # the true signals at order.NODES, [fit, node]


@np.errstate(all="ignore")  # a diverged fit is a result
def score_batch(task: ScoreTask, engine: Engine) -> Scores:
    points = sum(len(split.y) for split in scored_splits(task.datasets[0]).values())
    step = max(1, _CHUNK_VALUES // (points * task.sizes[-1]))
    chunks = [
        _score_chunk(task, slice(start, start + step), engine)
        for start in range(0, len(task.datasets), step)
    ]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _score_chunk(task: ScoreTask, rows: slice, engine: Engine) -> Scores:
    datasets = task.datasets[rows]
    if datasets[0]["train"].labelled:
        return _score_classes(task, rows, engine)
    splits: dict[str, Split] = {
        split: stack(datasets, split) for split in ("test", "ood") if split in datasets[0]
    }
    if task.polynomials is not None:
        truth = task.polynomials[rows]
        splits["nodes"] = Split(np.broadcast_to(order.NODES, truth.shape)[..., None], truth, truth)
    fit = task.fit.take(rows)
    by_size = [
        _metrics(predictions, datasets[0])
        for predictions in calibrated_ensembles(
            task.method, fit, datasets, splits, task.sizes, engine
        )
    ]
    return {name: np.stack([scores[name] for scores in by_size], axis=1) for name in by_size[0]}


def _score_classes(task: ScoreTask, rows: slice, engine: Engine) -> Scores:
    datasets, fit, scores = task.datasets[rows], task.fit.take(rows), {}
    scaling = Scaling.of(stack(datasets, "train"))
    for split in scored_splits(datasets[0]):
        points = stack(datasets, split)
        x = scaling.inputs(points.x)
        logits = METHODS[task.method].predict(fit, x, task.sizes[-1], engine).draws
        for metric in (classes.error_rate, classes.nll):
            fits = zip(logits, points.y, strict=True)
            values = [[metric(own[:size], y) for size in task.sizes] for own, y in fits]
            scores[split, metric.__name__] = np.array(values)
    return scores


def _metrics(predictions: dict[str, Calibrated], like: Dataset) -> Scores:
    scores: Scores = {}
    for split, points in scored_splits(like).items():
        predictive, accuracy = predictions[split], ACCURACY if points.has_signal else WITHOUT_SIGNAL
        scores |= {(split, metric.__name__): metric(predictive.ensemble) for metric in accuracy}
        scores |= {(split, metric.__name__): metric(predictive) for metric in UNCERTAINTY}
    if "nodes" in predictions:
        nodes = predictions["nodes"].ensemble
        scores["test", "recovered_order"] = order.recovered_order(nodes.mean)
        scores["test", "coefficient_error"] = order.coefficient_error(nodes.mean, nodes.signal)
    return scores
