"""Choosing among the candidates of a search, by rows that their networks did not see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Architecture
from bdl_assets.nets.engine import Engine
from bdl_assets.stats.bounds import ALPHA, overlap_of
from bdl_assets.stats.ties import excess_bounds, mean_excess, ties
from bdl_assets.store.fits import read_arrays, stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_scores
from bdl_assets.tabular.cross_validation import CrossValidated
from bdl_assets.tabular.definition import ModelCandidate, ModelStudy, RecipeSearch
from bdl_assets.tabular.mixture import Forecasts
from bdl_assets.work.recipes import halves

TIE_MARGIN = 0.05  # tighter than a sweep's margin, since this one model is all that the user gets
_SPLITS = ("validation", "test")
_CHEAPEST_FIRST = ["parameters", "steps", "width", "depth", "variant"]
_NONE_LEFT = "No candidate was scored on every fold: all diverged, or none is trained."


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    candidates: list[ModelCandidate]
    table: pd.DataFrame  # their rows of `candidates`, in the same order
    used_for_selection: Array  # [row]: whether the choice that predicts it has seen its target
    # Only a search of recipes has predictions of every held-out row, by each candidate.
    searched: list[CrossValidated] | None = None
    forecasts: Forecasts | None = None  # of `ModelRows.sample`

    @property
    def shares(self) -> Array:
        return self.table["share"].to_numpy()

    @property
    def ranking(self) -> Array:
        """The candidates' places, the main one first."""
        return np.lexsort([self.table["validation_loss"], -self.shares])

    def shares_without(self, allowed: Array) -> Array:
        """The shares that only these rows of the sample would choose."""
        return self.forecasts.take(allowed).shares() if self.forecasts else self.shares


def choose(study: ModelStudy, layout: Layout, engine: Engine) -> ModelChoice:
    if isinstance(study, RecipeSearch):
        return _mix_recipes(study, layout, engine)
    return _pick_from_grid(study, layout)


def ties_with_best(errors: Array, margin: float, overlap: float) -> tuple[Array, Array]:
    """Each candidate's relative excess over the best, and whether it is shown to be below `margin`.

    `errors` is [fold, candidate], and the test is paired over the folds, which `overlap`.
    """
    logs = np.log(np.maximum(errors, 1e-300))
    return np.expm1(mean_excess(logs)), ties(logs, excess_bounds(logs, ALPHA, overlap), margin)


def _mix_recipes(study: RecipeSearch, layout: Layout, engine: Engine) -> ModelChoice:
    searched, rows = list(_trained_recipes(study, layout, engine)), study.rows
    if not searched:
        raise InputError(_NONE_LEFT)
    y, folds = rows.y[rows.sample], rows.folds[rows.sample]
    values = np.stack([each.component.forecast(each.of_sample, y) for each in searched])
    forecasts = Forecasts(values, y, rows.weights[rows.sample], searched[0].component.loss)
    by_fold = [forecasts.take(folds == fold).losses() for fold in np.unique(folds)]
    tests = [halves(np.flatnonzero(rows.folds == fold))["test"] for fold in np.unique(folds)]
    losses, shares = forecasts.losses().clip(1e-300), forecasts.shares()
    table = pd.DataFrame(_described(study, each.candidate) for each in searched).assign(
        validation_loss=losses,
        test_loss=forecasts.take(np.isin(rows.sample, np.concatenate(tests))).losses(),
        excess=losses / losses.min() - 1,
        tied=ties_with_best(np.array(by_fold), TIE_MARGIN, overlap_of(len(by_fold)))[1]
        | (losses == losses.min()),
        chosen=np.arange(len(shares)) == np.lexsort([losses, -shares])[0],
        share=shares,
    )
    return ModelChoice(
        candidates=[each.candidate for each in searched],
        table=table,
        used_for_selection=np.zeros(len(rows), bool),  # each fold gets the others' choice
        searched=searched,
        forecasts=forecasts,
    )


def _trained_recipes(
    study: RecipeSearch, layout: Layout, engine: Engine
) -> Iterator[CrossValidated]:
    for design, candidate in zip(study.designs, study.candidates, strict=True):
        stored = stored_fits(layout, study.method, candidate.architecture.key)
        cells = study.cells_in(design, study.method, candidate.architecture)
        fits = [stored[cell.fit_id] for cell in cells if cell.fit_id in stored]
        if len(fits) == len(cells) and all(fit.status != "diverged" for fit in fits):
            yield CrossValidated(study, candidate, read_arrays(fits)["weights"], engine)


def _described(study: ModelStudy, candidate: ModelCandidate) -> dict[str, Any]:
    return {
        "variant": candidate.variant.name,
        "width": candidate.architecture.width,
        "depth": candidate.architecture.depth,
        "steps": candidate.variant.training.steps,
        "parameters": study.predictor(candidate).network.parameters,
    }


@np.errstate(over="ignore")  # an infinite loss rules its candidate out
def grid_loss(l1: Array, nll: Array) -> Array:
    """The loss by which a grid's candidates are compared. Its NLL scores the learnt noise.

    NLL weighs little because a candidate is one network, which is overconfident in a way that the
    final ensemble is not.
    """
    return l1**0.8 * np.exp(0.2 * nll)


def _pick_from_grid(study: ModelStudy, layout: Layout) -> ModelChoice:
    """The cheapest candidate that is tied with the best on the validation folds."""
    scores = pd.DataFrame(_scores(study, layout))
    scores["loss"] = grid_loss(scores["l1"], scores["nll"])
    scores["loss"] = scores["loss"].replace(np.inf, np.nan)
    losses = scores.pivot(index=_CHEAPEST_FIRST, columns=["split", "replicate"], values="loss")
    losses = losses[losses["validation"].notna().all(axis=1)]
    if losses.empty:
        raise InputError(_NONE_LEFT)
    table = losses.index.to_frame(index=False)
    for split in _SPLITS:
        table[f"{split}_loss"] = np.exp(np.log(losses[split].clip(1e-300)).mean(axis=1)).to_numpy()
    table["excess"], table["tied"] = ties_with_best(
        losses["validation"].to_numpy().T, TIE_MARGIN, study.data[0].overlap
    )
    table["chosen"] = table.index == table["tied"].idxmax()
    variants = {variant.name: variant for variant in study.variants}
    splits = (study.table.folding.split(study.seed, number) for number in range(study.replicates))
    validating = np.any([split["validation"] for split in splits], axis=0)
    return ModelChoice(
        candidates=[
            ModelCandidate(variants[row.variant], Architecture(row.width, row.depth))
            for row in table.itertuples()
        ],
        table=table.assign(share=table["chosen"].astype(float)),
        used_for_selection=validating[study.rows.positions],
    )


def _scores(study: ModelStudy, layout: Layout) -> Iterator[dict[str, Any]]:
    """A row for each fit and split, with each metric at the largest ensemble that has a value."""
    for architecture in study.architectures:
        stored = read_scores(layout, study.method, architecture.key)
        for cell in study.cells(study.method, architecture):
            keys = [(cell.fit_id, size) for size in reversed(study.ensemble_sizes)]
            by_size = [stored[key] for key in keys if key in stored]
            for split in _SPLITS:
                yield {
                    "parameters": study.network(cell).parameters,
                    "steps": cell.variant.training.steps,
                    "width": architecture.width,
                    "depth": architecture.depth,
                    "variant": cell.variant.name,
                    "replicate": cell.replicate.number,
                    "split": split,
                    "l1": _first_known([scores[split, "l1"] for scores in by_size]),
                    "nll": _first_known([scores[split, "nll"] for scores in by_size]),
                }


def _first_known(values: list[float]) -> float:
    return next((value for value in values if not np.isnan(value)), np.nan)
