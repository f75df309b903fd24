"""From rows and recipes to a model. `bdl fit` and the estimators both run this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.fit.candidates import CrossValidated, Search, sampler_of
from bdl_assets.models.fit.mixture import Forecasts
from bdl_assets.models.fit.recipes import ModelRecipe
from bdl_assets.models.fit.shifts import Shift, blocks_of, calibrated_by_distance, reaches_of
from bdl_assets.models.fit.training import TrainingJob, train_recipe
from bdl_assets.models.inspection.importance import reference_of
from bdl_assets.models.model import Dependence, Model, Support
from bdl_assets.models.predict.stand_ins import StandIns
from bdl_assets.models.rows import ModelRows
from bdl_assets.work.runner import Runner


@dataclass(frozen=True, kw_only=True)
class Ensembles:
    """A request for one recipe's networks in every fold."""

    search: Search = field(repr=False)
    recipe: ModelRecipe
    members: int  # of each fold
    is_candidate: bool = False  # whether they are those that the search compares
    is_saved: bool = False  # whether the model predicts with them
    all_rows: bool = False  # whether they train on every row, and hold out none
    first: Array | None = field(default=None, repr=False)  # those of them that are trained already
    blocks: tuple[Array, ...] = field(default=(), repr=False)  # if any, held out in place of folds

    @property
    def folds(self) -> range:
        return range(len(self.blocks) or self.search.rows.folding.count)

    def key(self, fold: int) -> int:
        """The random key of that fold's networks."""
        return self.search.fold_key(self.recipe, -1 - fold if self.blocks else fold, self.all_rows)

    def job(self, fold: int) -> TrainingJob:
        if self.blocks:
            return self.search.job_without(self.recipe, self.blocks[fold], self.key(fold))
        trained = None if self.first is None else self.first[[fold]]
        job = self.search.job(self.recipe, [fold], self.all_rows)
        return replace(job, members=self.members, trained=trained)


class Trainer(Protocol):
    def train(self, requests: Sequence[Ensembles]) -> list[Array | None]:
        """Each request's weights, [fold, member, parameter], or None if a fold has none to use."""


@dataclass(frozen=True)
class LocalTrainer:
    """It trains on this machine's cores, and stores nothing."""

    threads: int

    def train(self, requests: Sequence[Ensembles]) -> list[Array | None]:
        jobs = (((at, f), each.job(f)) for at, each in enumerate(requests) for f in each.folds)
        fitted = dict(Runner("fused", "cpu", self.threads).map(train_recipe, jobs))
        by_request = ([fitted[at, fold] for fold in each.folds] for at, each in enumerate(requests))
        return [
            None
            if any("diverged" in each.statuses for each in folds)
            else np.concatenate([each.fit.arrays["weights"] for each in folds])
            for folds in by_request
        ]


@dataclass(frozen=True)
class FoldMixture:
    """The mixture whose errors on one fold are reported. The others chose and calibrated it."""

    parts: list[CrossValidated]
    shares: Array
    calibration: Any


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    model: Model
    candidates: list[CrossValidated]  # those that were trained on every fold
    forecasts: Forecasts  # theirs, of `ModelRows.sample`
    shares: Array
    ranking: Array  # the candidates' places, the main one first
    ensembles: list[Ensembles]  # behind the model and its calibration
    by_fold: dict[int, FoldMixture]
    shifts: list[Shift]
    held_out: pd.DataFrame  # the `Task.scores` of `ModelRows.sample`, each by its fold's mixture


def fit_model(search: Search, trainer: Trainer) -> SearchResult:
    """Choose a mixture of the recipes, give it more members, and calibrate it."""
    rows, task = search.rows, search.rows.task
    candidates, y = _trained_candidates(search, trainer), rows.y[rows.sample]
    values = np.stack([task.forecast(each.of_sample, y) for each in candidates])
    costs = np.array([each.weights.size for each in candidates])
    forecasts = Forecasts(values, y, rows.weights[rows.sample], task.loss, costs)
    shares = forecasts.shares()
    ranking = np.lexsort([forecasts.losses(), -shares])
    chosen = [int(place) for place in ranking if shares[place]]

    requests = {
        (place, request.all_rows): request
        for place in chosen
        for request in _final_ensembles(candidates[place], shares[place])
    }
    weights = dict(zip(requests, trainer.train(list(requests.values())), strict=True))
    # A recipe that the model leaves out may still be another fold's choice.
    validated, components = list(candidates), []
    for place in chosen:
        by_fold, saved = weights[place, False], weights.get((place, True), weights[place, False])
        if by_fold is None or saved is None:
            raise InputError("Training diverged on a fold. Try another seed.")
        validated[place] = replace(candidates[place], weights=by_fold)
        components.append((replace(validated[place].component, share=shares[place].item()), saved))

    folds = np.unique(rows.folds[rows.held_out])
    mixtures = {int(fold): _fold_mixture(rows, forecasts, validated, fold) for fold in folds}
    scores = pd.concat(_held_out_scores(rows, mixtures))
    errors = task.errors(scores, rows.weights[scores.index])
    mixed = task.mix([validated[place].of_sample for place in chosen], shares[chosen])
    masses, table = rows.masses(rows.sample), rows.table
    noun = "groups" if rows.folding.by == "group" else "rows"
    model = Model(
        target=table.target,
        offered=table.offered,
        decimal=table.decimal,
        na=table.na,
        encoding=rows.encoding,
        task=task,
        components=tuple(replace(component, weights=saved) for component, saved in components),
        calibration=task.calibration(mixed, y, masses),
        support=Support(float(np.round(masses.sum(), 6)), noun, rows.effective_rows),
        stand_ins=StandIns.of_columns(
            rows.encoding.columns, rows.values, rows.inputs, rows.weights
        ),
        reaches=tuple(reaches_of(rows)),
        dependence=_dependence(rows, scores["normal_score"]),
        reference=reference_of(rows, [component for component, _ in components], errors),
    )
    model, shifts, denied = _with_distances(model, candidates, forecasts, trainer)
    return SearchResult(
        model=model,
        shifts=shifts,
        held_out=scores,
        candidates=candidates,
        forecasts=forecasts,
        shares=shares,
        ranking=ranking,
        ensembles=[*requests.values(), *denied],
        by_fold=mixtures,
    )


def _with_distances(
    model: Model, candidates: list[CrossValidated], forecasts: Forecasts, trainer: Trainer
) -> tuple[Model, list[Shift], list[Ensembles]]:
    """The best single recipe that is quick to train stands for the mixture on the blocks."""
    ranked = [candidates[place] for place in np.argsort(forecasts.losses(), kind="stable")]
    best = next((each for each in ranked if not sampler_of(each.recipe)), None)
    search = ranked[0].search
    rows, task = search.rows, search.rows.task
    blocks, requests, weights = blocks_of(rows, model) if best else [], [], None
    if best and blocks:
        held_out = tuple(block.held_out for block in blocks)
        requests = [Ensembles(search=search, recipe=best.recipe, members=1, blocks=held_out)]
        [weights] = trainer.train(requests)
    if best is None or weights is None:
        return *calibrated_by_distance(rows, model, model, [], np.empty(0)), requests
    calibration = task.calibration(best.of_sample, rows.y[rows.sample], rows.masses(rows.sample))
    single = replace(model, components=(best.component,), calibration=calibration)
    return *calibrated_by_distance(rows, model, single, blocks, weights), requests


def _dependence(rows: ModelRows, scores: pd.Series) -> Dependence:
    """The share is the mean product of the scores of two rows of one unit."""
    if rows.folding.by not in ("group", "inputs"):
        return Dependence()
    units = scores.groupby(rows.folding.units[scores.index])
    sizes, squares = units.size(), np.square(scores).groupby(units.ngroup()).sum().to_numpy()
    products = ((np.square(units.sum()) - squares) / (sizes - 1))[sizes > 1].sum()
    share = products / max(squares[sizes > 1].sum(), 1e-300)
    return Dependence(
        rows.folding.by, float(np.clip(share, 0, 0.99)), int(rows.folding.units.max()) + 1
    )


def _trained_candidates(search: Search, trainer: Trainer) -> list[CrossValidated]:
    requests = [
        Ensembles(search=search, recipe=recipe, members=recipe.config.members, is_candidate=True)
        for recipe in search.recipes
    ]
    trained = zip(search.recipes, trainer.train(requests), strict=True)
    candidates = [CrossValidated(search, recipe, w) for recipe, w in trained if w is not None]
    if not candidates:
        raise InputError("No candidate was scored on every fold: all diverged, or none is trained.")
    return candidates


def _final_ensembles(candidate: CrossValidated, share: float) -> list[Ensembles]:
    """In time, no fold's networks have seen the latest rows, so others learn from all rows.

    A posterior narrows by itself with more rows, so its calibration carries over to one of all.
    """
    search, recipe = candidate.search, candidate.recipe
    members = recipe.config.members_at(share, search.budget)
    by_fold = Ensembles(search=search, recipe=recipe, members=members, first=candidate.weights)
    if search.rows.folding.by == "time" or sampler_of(recipe):
        return [by_fold, replace(by_fold, is_saved=True, all_rows=True, first=None)]
    return [replace(by_fold, is_saved=True)]


def _fold_mixture(
    rows: ModelRows, forecasts: Forecasts, candidates: list[CrossValidated], fold: int
) -> FoldMixture:
    others = rows.may_inform(fold, rows.sample)
    shares, indices = forecasts.take(others).shares(), rows.sample[others]
    parts, shares = [candidates[place] for place in np.flatnonzero(shares)], shares[shares > 0]
    mixed = rows.task.mix([each.of_sample[others] for each in parts], shares)
    calibration = rows.task.calibration(mixed, rows.y[indices], rows.masses(indices))
    return FoldMixture(parts, shares, calibration)


def _held_out_scores(rows: ModelRows, by_fold: dict[int, FoldMixture]) -> Iterator[pd.DataFrame]:
    """The scores of each fold's rows of `ModelRows.sample`, under the rows' indices."""
    for fold, mixture in by_fold.items():
        if len(indices := rows.sample[in_fold := rows.folds[rows.sample] == fold]):
            parts = [each.of_sample[in_fold] for each in mixture.parts]
            task, y = rows.task, rows.observed[indices]
            prediction = task.bounded(mixture.calibration(task.mix(parts, mixture.shares)))
            scores = task.scores(prediction, mixture.calibration, y)
            yield pd.DataFrame(
                scores | {"normal_score": task.normal_scores(prediction, y)}, indices
            )
