"""Training the chosen candidate on every fold. The folds' networks together are the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import random_key
from bdl_assets.inference import members
from bdl_assets.inference.method import Problems
from bdl_assets.study.definition import Study
from bdl_assets.tabular.calibration import Calibration, Moments
from bdl_assets.tabular.choice import tied
from bdl_assets.tabular.design import most_members
from bdl_assets.tabular.model import Model
from bdl_assets.work.folds import FoldTask, train_fold
from bdl_assets.work.runner import Runner

SIZE_TIE = 0.01


@dataclass(frozen=True)
class Crossed:
    model: Model
    folds: Array  # [row]; −1 for a row that is never held out
    chose: Array  # [row]: whether it was a validation row of the search
    moments: Moments  # out of fold and standardised, for the rows that are held out
    calibration: Calibration  # of those moments; the model's own allows for averaging the folds
    tried: int  # members of each fold


def cross(study: Study, candidates: pd.DataFrame, runner: Runner) -> Crossed:
    table, [chosen] = study.table, candidates[candidates["chosen"]].itertuples()
    [training] = (variant.training for variant in study.variants if variant.name == chosen.variant)
    network = training.network(chosen.width, chosen.depth, table.x.shape[1])
    y_mean, y_std = float(table.y.mean()), float(table.y.std())
    y, folding = (table.y - y_mean) / y_std, table.folding
    folds, tried = folding.folds(study.seed), most_members(network, training.steps, len(y))

    def task(fold: int, all_rows: bool, count: int) -> tuple[int, FoldTask]:
        rows = slice(None) if all_rows else folding.training(folds, fold)
        problems = Problems(network, training, None, table.x[None, rows], y[None, rows])
        return fold, FoldTask(problems, random_key("fold", study.seed, fold, all_rows), count)

    def each_fold(all_rows: bool, count: int) -> Array:
        trained = dict(runner.map(train_fold, (task(f, all_rows, count) for f in numbers)))
        return np.stack([trained[fold] for fold in numbers])

    numbers = range(folding.count)
    weights, outputs = each_fold(False, tried), np.zeros((tried, len(y), 2))
    for fold, own in enumerate(weights):
        held_out = table.x[None, folds == fold]
        outputs[:, folds == fold] = members.outputs(network, own[None], held_out, runner.engine)[0]
    if not np.isfinite(outputs).all():
        raise InputError("Training diverged on a fold. Try another --seed.")
    splits = (folding.split(study.seed, number) for number in range(study.replicates))
    chose = np.any([split["validation"] for split in splits], axis=0) & (folds >= 0)
    size = _smallest_sufficient(outputs[:, chose, 0], y[chose], folds[chose])
    moments = Moments.of(outputs[:size, folds >= 0])
    calibration = Calibration.learn(moments, y[folds >= 0])
    if folding.by == "time":  # the folds' networks have never seen the latest rows
        weights, averaged = each_fold(True, size), calibration
    else:
        weights, averaged = weights[:, :size], calibration.averaged(moments)
    model = Model(
        *(table.target, table.offered, table.encoding, table.decimal, table.na),
        *(network, np.ascontiguousarray(weights), y_mean, y_std, averaged),
    )
    return Crossed(model, folds, chose, moments, calibration, tried)


def _smallest_sufficient(means: Array, y: Array, folds: Array) -> int:
    """Of at least two members: one has no spread to calibrate."""
    errors = np.abs(means.cumsum(axis=0) / np.arange(1, len(means) + 1)[:, None] - y)
    by_fold = pd.DataFrame(errors.T).groupby(folds).mean().to_numpy()
    return 2 + int(tied(by_fold[:, 1:], SIZE_TIE)[1].argmax())
