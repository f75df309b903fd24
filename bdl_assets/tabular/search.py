"""From a table's study to its model. `bdl fit` and `BayesianRegressor.fit` both run this."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.cross_validation import CrossValidated
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.fold_fits import FoldEnsembles, ModelFit, train_ensembles
from bdl_assets.tabular.importance import reference_of
from bdl_assets.tabular.mixture_models import ClassMixture, MixtureModel, QuantileMixture
from bdl_assets.tabular.model import Support
from bdl_assets.tabular.selection import Choice, choose
from bdl_assets.work.runner import Runner


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    choice: Choice
    model: MixtureModel
    fits: list[ModelFit]  # the stored fits behind the model and its calibration
    validated: dict[int, CrossValidated]  # the model's candidates, by their place in the choice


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
    saved, in_time = ensembles, rows.folding.by == "time"
    if in_time:  # no fold's networks have seen the latest rows
        saved = [replace(each, all_rows=True, searched=None) for each in ensembles]
    calibrating = ensembles if in_time else []
    train_ensembles([*calibrating, *saved], runner, advance)

    validated = [
        CrossValidated(study, each.candidate, each.weights(), runner.engine) for each in ensembles
    ]
    model = _calibrated_model(study, validated, shares, [each.weights() for each in saved])
    fits = [fit for each in calibrating for fit in each.describe(saved=False)]
    fits += [fit for each in saved for fit in each.describe(saved=True)]
    by_place = dict(zip(places, validated, strict=True))
    return SearchResult(choice=choice, model=model, fits=fits, validated=by_place)


def _calibrated_model(
    study: ModelStudy, validated: list[CrossValidated], shares: Array, saved: list[Array]
) -> MixtureModel:
    """`saved` are the weights that each component predicts with."""
    rows, table = study.rows, study.table
    kind: type[MixtureModel] = ClassMixture if table.classes else QuantileMixture
    own: dict[str, Any] = {"classes": table.classes}
    if not table.classes:
        ends = [np.fmin.reduce(rows.inputs), np.fmax.reduce(rows.inputs)]
        own = {"input_range": np.stack(ends), "ceiling": rows.ceiling}
    y, masses = rows.y[rows.sample], rows.masses(rows.sample)
    mixed = kind.mix([each.of_sample for each in validated], shares)
    calibration = kind.calibration_type.fit(mixed, y, masses)
    errors = kind.errors_of(calibration(mixed), y, rows.weights[rows.sample])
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
