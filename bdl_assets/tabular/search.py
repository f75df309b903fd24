"""From a table's study to its model. `bdl fit` and `BayesianRegressor.fit` both run this."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.disclosure import smoothed
from bdl_assets.evaluation.errors import pooled
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.cross_validation import CrossValidated
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.fold_fits import FoldEnsembles, ModelFit, train_ensembles
from bdl_assets.tabular.importance import reference_of
from bdl_assets.tabular.mixture_models import ClassMixture, MixtureModel, QuantileMixture
from bdl_assets.tabular.model import Support
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.tabular.selection import ModelChoice, choose
from bdl_assets.work.runner import Runner


@dataclass(frozen=True)
class FoldMixture:
    """The mixture whose errors on one fold are reported. The others chose and calibrated it."""

    parts: list[CrossValidated]
    shares: Array
    calibration: Any


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    choice: ModelChoice
    model: MixtureModel
    fits: list[ModelFit]  # the stored fits behind the model and its calibration
    by_fold: dict[int, FoldMixture]


def train_candidates(study: ModelStudy, layout: Layout, runner: Runner) -> None:
    """Do the work of the asset `networks`, for a caller without Dagster."""
    deque(fit_architectures(study, study.method, study.architectures, layout, runner), maxlen=0)


def fit_model(
    study: ModelStudy, layout: Layout, runner: Runner, advance: Advance = ignore_progress
) -> SearchResult:
    """Choose a mixture of the trained candidates, give it more members, and calibrate it.

    Every fit is stored under `layout`, and none that is there is trained again.
    """
    choice, rows = choose(study, layout, runner.engine), study.rows
    places = [int(place) for place in choice.ranking if choice.shares[place]]
    shares = choice.shares[places]
    ensembles = [
        FoldEnsembles(
            study=study,
            layout=layout,
            candidate=choice.candidates[place],
            members=choice.candidates[place].config.members_at(choice.shares[place], study.budget),
            searched=choice.searched[place].weights if choice.searched else None,
        )
        for place in places
    ]
    # In time, no fold's networks have seen the latest rows. A posterior narrows by itself with more
    # rows, so its calibration carries over to one of all rows.
    saved = [
        replace(each, all_rows=True, searched=None)
        if rows.folding.by == "time" or each.candidate.sampler
        else each
        for each in ensembles
    ]
    calibrating = [each for each, kept in zip(ensembles, saved, strict=True) if kept is not each]
    train_ensembles([*calibrating, *saved], runner, advance)

    validated = [
        CrossValidated(study, each.candidate, each.weights(), runner.engine) for each in ensembles
    ]
    # A recipe that the model leaves out may still be another fold's choice.
    by_place = dict(enumerate(choice.searched or [])) | dict(zip(places, validated, strict=True))
    folds = np.unique(rows.folds[rows.held_out])
    by_fold = {int(fold): _fold_mixture(rows, choice, by_place, fold) for fold in folds}
    weights, errors = [each.weights() for each in saved], _held_out_errors(rows, by_fold)
    model = _calibrated_model(rows, validated, shares, weights, errors)
    fits = [fit for each in calibrating for fit in each.describe(saved=False)]
    fits += [fit for each in saved for fit in each.describe(saved=True)]
    return SearchResult(choice=choice, model=model, fits=fits, by_fold=by_fold)


def _model_type(rows: ModelRows) -> type[MixtureModel]:
    return ClassMixture if rows.table.classes else QuantileMixture


def _fold_mixture(
    rows: ModelRows, choice: ModelChoice, by_place: dict[int, CrossValidated], fold: int
) -> FoldMixture:
    kind, others = _model_type(rows), rows.may_inform(fold, rows.sample)
    shares, indices = choice.shares_without(others), rows.sample[others]
    parts, shares = [by_place[int(place)] for place in np.flatnonzero(shares)], shares[shares > 0]
    mixed = kind.mix([each.of_sample[others] for each in parts], shares)
    calibration = kind.calibration_type.fit(mixed, rows.y[indices], rows.masses(indices))
    return FoldMixture(parts, shares, calibration)


def _held_out_errors(rows: ModelRows, by_fold: dict[int, FoldMixture]) -> dict[str, float]:
    kind, errors, weights = _model_type(rows), [], []
    for fold, mixture in by_fold.items():
        if len(indices := rows.sample[own := rows.folds[rows.sample] == fold]):
            mixed = kind.mix([each.of_sample[own] for each in mixture.parts], mixture.shares)
            prediction = mixture.calibration(mixed)
            errors.append(kind.errors_of(prediction, rows.y[indices], rows.weights[indices]))
            weights.append(rows.weights[indices].sum())
    return pooled(errors, np.array(weights))


def _calibrated_model(
    rows: ModelRows,
    validated: list[CrossValidated],
    shares: Array,
    saved: list[Array],
    errors: dict[str, float],
) -> MixtureModel:
    """`saved` are the weights that each component predicts with."""
    table, kind = rows.table, _model_type(rows)
    own: dict[str, Any] = {"classes": table.classes}
    if not table.classes:
        curves = (smoothed(each) for each in rows.inputs.T)
        ends = [each[[0, -1]] if len(each) else np.full(2, np.nan) for each in curves]
        own = {"input_range": np.column_stack(ends), "ceiling": rows.ceiling}
    y, masses = rows.y[rows.sample], rows.masses(rows.sample)
    mixed = kind.mix([each.of_sample for each in validated], shares)
    calibration = kind.calibration_type.fit(mixed, y, masses)
    components = [
        replace(each.component, share=float(share))
        for each, share in zip(validated, shares, strict=True)
    ]
    noun = "groups" if rows.folding.by == "group" else "rows"
    return kind(
        target=table.target,
        offered=table.offered,
        encoding=rows.encoding,
        decimal=table.decimal,
        na=table.na,
        components=tuple(
            replace(each, weights=weights) for each, weights in zip(components, saved, strict=True)
        ),
        calibration=calibration,
        calibrated_on=Support(float(np.round(masses.sum(), 6)), noun),
        reference=reference_of(rows, components, errors),
        **own,
    )
