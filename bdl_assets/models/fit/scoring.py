"""Scoring a recipe's folds as a study scores any fit: on validation rows and on test rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.rows import calibration_masses
from bdl_assets.models.tasks import Task
from bdl_assets.nets.engine import Engine
from bdl_assets.work.scoring import Scores, score_batch

_SCORED_ROWS = 5_000


def halves(held_out: Array) -> dict[str, Array]:
    """A fold's held-out rows as a study's two splits. A single row has to serve as both."""
    return {"validation": held_out[::2], "test": held_out[1::2] if len(held_out) > 1 else held_out}


@dataclass(frozen=True, kw_only=True)
class ScoringJob:
    task: Task
    component: Component  # with the weights of these folds
    held_out: list[Array]  # each fold's rows
    inputs: Array  # [row, input], of the whole table
    y: Array
    row_weights: Array


@score_batch.register
@np.errstate(all="ignore")
def score_recipe(job: ScoringJob, engine: Engine) -> Scores:
    folds = zip(job.held_out, job.component.weights, strict=True)
    by_fold = [_fold_scores(job, *fold) for fold in folds]
    return {name: np.array([[scores[name]] for scores in by_fold]) for name in by_fold[0]}


def _fold_scores(job: ScoringJob, held_out: Array, weights: Array) -> dict[tuple[str, str], float]:
    """As in every study, the validation rows calibrate."""
    task, component = job.task, job.component
    splits = {
        name: rows[:: 1 + len(rows) // _SCORED_ROWS] for name, rows in halves(held_out).items()
    }
    # The scores of a diverged fit are thrown away, but its outputs must not stop the calibration.
    outputs = {
        name: np.nan_to_num(component.outputs(weights, component.features(job.inputs, rows))).clip(
            -1e6, 1e6
        )
        for name, rows in splits.items()
    }
    rows = splits["validation"]
    y, masses = job.y[rows], calibration_masses(job.row_weights[rows], rows)
    component = task.calibrated(component, outputs["validation"], y, masses)
    predictions = {name: task.of_outputs(component, each[None]) for name, each in outputs.items()}
    calibration = task.calibration(predictions["validation"], y, masses)
    metrics = {}
    for name, rows in splits.items():
        scores = pd.DataFrame(
            task.scores(task.bounded(calibration(predictions[name])), calibration, job.y[rows])
        )
        for metric, value in task.metrics(scores, job.row_weights[rows]).items():
            metrics[name, metric] = float(value)
    return metrics
