"""The cross-validated ensemble. The networks of all folds together are the model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.inference import members
from bdl_assets.nets.architecture import Architecture, Network
from bdl_assets.nets.engine import Engine
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Variant
from bdl_assets.tabular.calibration import ConformalCalibration, Moments
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.design import affordable_members
from bdl_assets.tabular.fold_fits import FoldEnsembles, ModelFit, standardised
from bdl_assets.tabular.model import Model
from bdl_assets.tabular.selection import ties_with_best
from bdl_assets.work.runner import Runner

SIZE_MARGIN = 0.01


@dataclass(frozen=True, kw_only=True)
class CVResult:
    model: Model
    fits: list[ModelFit]  # the stored fits behind the model and its calibration
    folds: Array  # [row]; −1 for a row that is never held out
    used_for_selection: Array  # [row]: whether it was a validation row of the search
    moments: Moments  # out of fold and standardised, for the rows that are held out
    calibration: ConformalCalibration  # of one fold's ensemble; the model's is for their average
    members_trained: int  # for each fold


def fit_cv_ensemble(
    study: ModelStudy,
    variant: Variant,
    architecture: Architecture,
    layout: Layout,
    runner: Runner,
    advance: Advance = ignore_progress,
) -> CVResult:
    """Train a candidate on every fold, then size and calibrate it on the held-out rows."""
    table = study.table
    network = variant.training.network(architecture.width, architecture.depth, table.x.shape[1])
    y, folds = standardised(table.y), table.folding.folds(study.seed)
    ensembles = FoldEnsembles(
        study=study,
        variant=variant,
        architecture=architecture,
        members=affordable_members(network, variant.training.steps, len(y)),
    )
    weights = ensembles.train(layout, runner, advance)
    outputs = _out_of_fold_outputs(network, weights, table.x, folds, runner.engine)

    held_out = folds >= 0
    selecting = _validation_rows(study) & held_out
    size = _smallest_sufficient_size(outputs[:, selecting, 0], y[selecting], folds[selecting])
    moments = Moments.of(outputs[:size, held_out])
    calibration = ConformalCalibration.fit(moments, y[held_out])

    if table.folding.by == "time":  # no fold's networks have seen the latest rows
        final = replace(ensembles, members=size, all_rows=True)
        weights, model_calibration = final.train(layout, runner, ignore_progress), calibration
        fits = ensembles.describe(layout, members_used=size, saved=False)
        fits += final.describe(layout, members_used=size, saved=True)
    else:
        weights, model_calibration = weights[:, :size], calibration.for_fold_average(moments)
        fits = ensembles.describe(layout, members_used=size, saved=True)

    model = Model(
        target=table.target,
        offered=table.offered,
        encoding=table.encoding,
        decimal=table.decimal,
        na=table.na,
        network=network,
        weights=np.ascontiguousarray(weights),
        y_mean=float(table.y.mean()),
        y_std=float(table.y.std()),
        calibration=model_calibration,
    )
    return CVResult(
        model=model,
        fits=fits,
        folds=folds,
        used_for_selection=selecting,
        moments=moments,
        calibration=calibration,
        members_trained=ensembles.members,
    )


def _out_of_fold_outputs(
    network: Network, weights: Array, x: Array, folds: Array, engine: Engine
) -> Array:
    """Each row's outputs from the networks that did not see it, [member, row, output]."""
    outputs = np.zeros((weights.shape[1], len(x), network.outputs))
    for fold, fold_weights in enumerate(weights):
        rows = folds == fold
        outputs[:, rows] = members.outputs(network, fold_weights[None], x[None, rows], engine)[0]
    if not np.isfinite(outputs).all():
        raise InputError("Training diverged on a fold. Try another seed.")
    return outputs


def _validation_rows(study: ModelStudy) -> Array:
    splits = (study.table.folding.split(study.seed, number) for number in range(study.replicates))
    return np.any([split["validation"] for split in splits], axis=0)


def _smallest_sufficient_size(means: Array, y: Array, folds: Array) -> int:
    """The smallest ensemble within 1% of the best. At least two, since one member has no spread."""
    errors = np.abs(means.cumsum(axis=0) / np.arange(1, len(means) + 1)[:, None] - y)
    by_fold = pd.DataFrame(errors.T).groupby(folds).mean().to_numpy()  # [fold, size]
    _, tied = ties_with_best(by_fold[:, 1:], SIZE_MARGIN)
    return 2 + int(tied.argmax())
