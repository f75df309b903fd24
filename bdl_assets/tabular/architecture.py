"""The finding that says what was chosen, and why."""

import numpy as np

from bdl_assets.core.formatting import count, listed, percent
from bdl_assets.reporting.finding import Finding
from bdl_assets.reporting.wording import spaced_out
from bdl_assets.tabular.components import Component
from bdl_assets.tabular.search import SearchResult
from bdl_assets.tabular.selection import TIE_MARGIN, ModelChoice
from bdl_assets.work.heads import ClassHead, GaussianHead


def architecture_finding(result: SearchResult) -> Finding:
    choice, main = result.choice, result.model.components[0]
    candidate, network = choice.candidates[choice.ranking[0]], main.predictor.network
    folds, members, _ = main.weights.shape
    built = (
        f"{count(members, 'network')} for each of {folds} folds, of width {network.width} and depth"
        f" {network.depth} with {network.activation}, trained for"
        f" {count(candidate.variant.training.steps, 'step')}"
    )
    if steps := candidate.config.sampling_steps:
        built += f" and then drawn from the posterior by {count(steps, 'step')} of MCLMC"
    if choice.forecasts is None:
        return Finding("architecture", f"The model is {built}. {_reason_in_grid(choice)}")
    return Finding(
        "architecture",
        f"{_reason_for_mixture(choice)} {main.name} is {built}. They see"
        f" {_encoding(main, scaled=bool(candidate.config.emphasis))}, and give {_head(main)}.",
    )


def _reason_for_mixture(choice: ModelChoice) -> str:
    table = choice.table.iloc[choice.ranking]
    best, mixed = table.loc[table["excess"].idxmin()], table[table["share"] > 0]
    if len(mixed) == 1:
        return (
            f"Of {count(len(table), 'recipe')}, {best['variant']} had the least out-of-fold loss,"
            " and mixing in another did not lower it. The recipe"
        )
    assert choice.forecasts is not None
    ratio = choice.forecasts.loss_of_mixture(choice.shares) / best["validation_loss"]
    shares = [f"{row.variant} ({row.share:.0%})" for row in mixed.itertuples()]
    return (
        f"Of {len(table)} recipes the model mixes {listed(shares)}, adding at each step the one"
        " that lowered the out-of-fold loss most. On the rows that chose it, the mixture's loss is"
        f" {percent(np.abs(1 - ratio))} {'below' if ratio <= 1 else 'above'} that of the best"
        f" single recipe, {best['variant']}. The main recipe"
    )


def _reason_in_grid(choice: ModelChoice) -> str:
    table = choice.table
    best = table.loc[table["excess"].idxmin()]
    if best["chosen"]:
        return (
            f"That had the least validation loss of {count(len(table), 'candidate')}, and no"
            f" cheaper one was shown to be within {TIE_MARGIN:.0%} of it."
        )
    return (
        f"That is, of {len(table)} candidates, the cheapest whose validation loss was shown to be"
        f" within {TIE_MARGIN:.0%} of the best's (width {best['width']}, depth {best['depth']},"
        f" {spaced_out(best['variant'])})."
    )


def _encoding(component: Component, scaled: bool) -> str:
    features = component.predictor.features
    form = "cut into bins" if len(features) > features.plain else "as they are"
    return f"the inputs {form}" + (", scaled by their relevance" if scaled else "")


def _head(component: Component) -> str:
    head = component.predictor.head
    if isinstance(head, ClassHead):
        return "a probability for each class"
    if not isinstance(head, GaussianHead):
        return "a histogram of the target"
    return "a mean and a variance of the target" + ("" if head.shift is None else "'s logarithm")
