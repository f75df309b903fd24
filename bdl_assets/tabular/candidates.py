"""What a model's search compared, and the finding that says what it chose."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count, listed, percent
from bdl_assets.models.fit.scoring import halves
from bdl_assets.models.fit.search import SearchResult
from bdl_assets.models.rows import ModelRows
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import ALPHA, overlap_of
from bdl_assets.stats.ties import excess_bounds, ties
from bdl_assets.tabular.wording import folded, members_in_words, size_in_words

TIE_MARGIN = 0.05  # tighter than a sweep's margin, since this one model is all that the user gets


def tied_with_best(losses: Array) -> Array:
    """`losses` are [fold, candidate], and the test is paired over the folds."""
    logs = np.log(np.maximum(losses, 1e-300))
    return ties(logs, excess_bounds(logs, ALPHA, overlap_of(len(logs))), TIE_MARGIN)


def candidates_table(rows: ModelRows, result: SearchResult) -> pd.DataFrame:
    """The rows of `candidates`."""
    forecasts, folds = result.forecasts, rows.folds[rows.sample]
    by_fold = [forecasts.take(folds == fold).losses() for fold in np.unique(folds)]
    losses = forecasts.losses().clip(1e-300)
    tests = [halves(np.flatnonzero(rows.folds == fold))["test"] for fold in np.unique(folds)]
    return pd.DataFrame(
        {
            "variant": each.recipe.name,
            "width": each.recipe.architecture.width,
            "depth": each.recipe.architecture.depth,
            "steps": each.recipe.training.steps,
            "parameters": each.component.network.parameters,
        }
        for each in result.candidates
    ).assign(
        validation_loss=losses,
        test_loss=forecasts.take(np.isin(rows.sample, np.concatenate(tests))).losses(),
        excess=losses / losses.min() - 1,
        tied=tied_with_best(np.array(by_fold)) | (losses == losses.min()),
        chosen=np.arange(len(losses)) == result.ranking[0],
        share=result.shares,
    )


def architecture_finding(result: SearchResult) -> Finding:
    main, recipe = result.model.components[0], result.candidates[result.ranking[0]].recipe
    (folds, members, _), network = main.weights.shape, main.network
    built = members_in_words(folds * members, recipe.name, network.width, network.depth)
    sentence = (
        f"The main recipe, with {result.shares[result.ranking[0]]:.0%} of the model, is"
        f" {recipe.name!r}: {built}."
    )
    training = f"It has {members} for each of {folds} folds, trained for"
    training += f" {count(recipe.training.steps, 'step')}"
    if steps := recipe.config.sampling_steps:
        training += f" and then drawn from the posterior by {count(steps, 'step')} of MCLMC"
    form = "cut into bins" if len(main.features) > main.features.plain else "as they are"
    if recipe.config.emphasis:
        form += ", scaled by their relevance"
    test = [f"{training}.", f"They give {main.head.description}."]
    if not recipe.config.blind:
        test.append(f"They see the inputs {form}.")
    if network.depth:
        test.append(f"Their activation is {network.activation}.")
    return Finding("architecture", folded(sentence, *test, _reason(result)))


def _reason(result: SearchResult) -> str:
    recipes, losses = [each.recipe for each in result.candidates], result.forecasts.losses()
    names = [recipe.name for recipe in recipes]
    if len(set(names)) < len(names):  # as in a grid
        names = [f"{r.name} at {size_in_words(*astuple(r.architecture))}" for r in recipes]
    best = names[losses.argmin()]
    shares = [
        f"{names[at]} ({result.shares[at]:.0%})" for at in result.ranking if result.shares[at]
    ]
    if len(shares) == 1:
        return (
            f"Of {count(len(recipes), 'recipe')}, {best} had the least out-of-fold loss, and mixing"
            " in another lowered it too little to be kept."
        )
    ratio = result.forecasts.loss_of_mixture(result.shares) / losses.min().clip(1e-300)
    return (
        f"Of {len(recipes)} recipes the model mixes {listed(shares)}, adding at each step the one"
        " that lowered the out-of-fold loss most, and then dropping those that hardly helped. On"
        " the rows that chose it, the mixture's loss is"
        f" {percent(np.abs(1 - ratio))} {'below' if ratio <= 1 else 'above'} that of the best"
        f" single recipe, {best}."
    )
