"""From results and candidates to the next batch, and what to expect of it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Self, get_args

import numpy as np
import pandas as pd

from bdl_assets.core import formatting
from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import generator
from bdl_assets.core.process_state import ONE_BLAS_THREAD
from bdl_assets.models.model import Model, NewRows
from bdl_assets.models.predict.quantiles import KNOTS, Quantiles
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.suggestions import batch
from bdl_assets.models.suggestions.belief import Belief
from bdl_assets.models.suggestions.places import Places
from bdl_assets.models.suggestions.sides import Sides
from bdl_assets.models.tasks import NumberTask
from bdl_assets.models.tasks.task import LEVEL
from bdl_assets.tables.columns import CategoryColumn
from bdl_assets.tables.header import beside
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Goal

MAX_COUNT = 500
_SHORTLIST, _SAMPLE = 300, 1000  # candidates beside the batch's size: to improve, and to explore
_HOPE = 0.98  # the level of the quantile by which the shortlist is made
_WHOLES = 1, 100  # results that reach exactly one of these are taken for shares, which end there
_UNLIKELY, _LIKELY = 0.25, 0.75
_LEAST_SKILL, _LEAST_LEARNT = 0.05, 0.02


@dataclass(frozen=True)
class Suggestions:
    chosen: Array  # positions among the candidates, in the order of choice
    predictions: pd.DataFrame  # of all candidates. It has no columns if the batch was only spread
    outlook: str
    best: float | None = None
    batch_chance: float | None = None  # that a row of the batch beats the best
    pool_chance: float | None = None  # that any candidate does
    notes: tuple[Note, ...] = ()

    def table(self, candidates: pd.DataFrame) -> pd.DataFrame:
        rows = candidates.iloc[self.chosen]
        return beside(rows, self.predictions.iloc[self.chosen].set_axis(rows.index))


def check_request(goal: object, count: object, candidates: int) -> None:
    if goal not in get_args(Goal):
        raise InputError(f"The goal is {goal!r}; it must be 'maximize', 'minimize' or 'explore'.")
    if (
        isinstance(count, bool)
        or not isinstance(count, Integral)
        or not 0 < int(count) <= MAX_COUNT
    ):
        raise InputError(
            f"The count is {count!r}; it must be a whole number from 1 to {MAX_COUNT}."
        )
    if not candidates:
        raise InputError("There are no candidates.")
    if int(count) > candidates:
        raise InputError(
            f"The count is {count}, and there {'is' if candidates == 1 else 'are'} only"
            f" {formatting.count(candidates, 'candidate')}."
        )


@dataclass(frozen=True)
class Tried:
    """The experiments that have been run. Unlike a model, this is never saved."""

    inputs: pd.DataFrame
    scores: pd.DataFrame  # `y`, and the networks' `held_out` mean or else NaN

    @classmethod
    def of(cls, frame: pd.DataFrame, rows: ModelRows, held_out: pd.DataFrame) -> Self:
        """`frame` is the table as it was prepared, and `held_out` are the search's scores."""
        table, means = rows.table, np.full(len(rows.table.y), np.nan)
        means[rows.positions[held_out.index]] = held_out["mean"]
        inputs = frame[list(table.offered)].iloc[table.rows - 1]
        return cls(inputs, pd.DataFrame({"y": table.y, "held_out": means}))

    @classmethod
    def none_of(cls, model: Model) -> Self:
        return cls(pd.DataFrame(columns=model.offered), _without_values(0))


def _without_values(rows: int) -> pd.DataFrame:
    return pd.DataFrame({"y": np.zeros(rows), "held_out": np.nan})


@ONE_BLAS_THREAD
def advise(
    model: Model, results: Tried, rows: NewRows, sides: Sides, goal: Goal, count: int, seed: int
) -> Suggestions:
    """`rows` are the candidates, as the model has read them."""
    task, random, sign = model.task, generator("suggest", seed), -1 if goal == "minimize" else 1
    assert isinstance(task, NumberTask)
    y, columns = results.scores["y"], model.encoding.columns
    categories = [each for each in columns if isinstance(each, CategoryColumn)]
    places = sides.places([c.name for c in categories], [c.name for c in categories if c.keep_case])
    networks = None
    if y.empty or not any(column.name in sides.unusable for column in columns):
        networks = Quantiles(model.ask(rows, lambda each: each.at_logits(KNOTS)))
    belief = Belief.of(places, results.scores, networks, sign, random)
    distribution = Quantiles.of(belief.distribution.values, task.floor)
    if y.max() in _WHOLES and y.min() >= 0:
        distribution = distribution.up_to(y.max())
    bounded = task.bounded(distribution)
    lower, upper = bounded.interval(LEVEL)
    predictions = pd.DataFrame({"mean": bounded.mean, "lower": lower, "upper": upper})
    tiers = _tiers(places, len(results.scores))
    if goal == "explore":
        chosen, learnt = _explored(belief, tiers, count, random)
        return Suggestions(chosen, predictions, _outlook_of_exploring(learnt))

    known = y if len(y) else model.explained.target_ends
    if not len(known):
        raise InputError("This model kept nothing of its best result. Fit it again.")
    best = np.full(len(rows), sign * np.max(sign * np.array(known)))
    predictions["chance"] = chances = 1 - bounded.cdf(best) if sign > 0 else bounded.cdf_below(best)
    hopes = sign * belief.distribution.at(np.array([0.5 + sign * (_HOPE - 0.5)]))[:, 0]
    shortlist = np.lexsort([-hopes, tiers])[: count + _SHORTLIST]
    shortlist = shortlist[tiers[shortlist] <= tiers[shortlist[count - 1]]]
    # With luck of their own, five copies of the best row would look like five chances.
    draws = sign * belief.draws(shortlist, random, own_luck=False)
    taken = batch.improving(draws, sign * best[0], count, tiers[shortlist])
    draws = sign * belief.draws(shortlist, random)
    # Bounds and rounding are left to the chances, so that they cannot hide which rows are better.
    beats = (-draws).argsort().argsort() < (chances[shortlist, None] * draws.shape[1]).round()
    of_batch, of_pool = (
        max(beats[some].any(axis=0).mean(), chances[shortlist[some]].max())
        for some in (taken, slice(None))
    )
    outlook = _outlook(best[0], of_batch, of_pool, belief.skill)
    return Suggestions(shortlist[taken], predictions, outlook, best[0], of_batch, of_pool)


@ONE_BLAS_THREAD
def spread(places: Places, tried: int, count: int, seed: int) -> Array:
    """A batch that covers the candidates, away from the results, whatever their values."""
    random = generator("suggest", seed)
    belief = Belief.of(places, _without_values(tried), None, 1, random)
    return _explored(belief, _tiers(places, tried), count, random)[0]


def _tiers(places: Places, results: int) -> Array:
    """How many results and earlier candidates have each candidate's inputs. Fewest go first."""
    identities = pd.Series(places.identities)
    return identities.groupby(identities).cumcount().to_numpy()[results:]


def _explored(
    belief: Belief, tiers: Array, count: int, random: np.random.Generator
) -> tuple[Array, float]:
    sample = np.lexsort([random.random(len(tiers)), tiers])[: count + _SAMPLE]
    taken, learnt = batch.informative(belief.draws(sample, random), count, tiers[sample])
    return sample[taken], learnt


def _outlook(best: float, of_batch: float, of_pool: float, skill: float) -> str:
    chance = f"a chance of {formatting.chance(of_batch)} to beat the best so far, {best:.8g}"
    if of_pool < _UNLIKELY:
        verdict = "are unlikely to gain anything"
    elif skill < _LEAST_SKILL:
        return (
            "The results show no pattern yet, so it is too early to tell whether more experiments"
            f" would gain more than luck does: this batch has {chance}."
        )
    else:
        verdict = "are likely to gain something" if of_pool > _LIKELY else "may or may not gain"
    return (
        f"More experiments {verdict}: this batch has {chance}, and all candidates together have"
        f" {formatting.chance(of_pool)}."
    )


def _outlook_of_exploring(learnt: float) -> str:
    lesson = "little" if learnt < _LEAST_LEARNT else "something"
    return (
        f"More experiments are likely to teach {lesson}: this batch should remove"
        f" {formatting.percent(learnt)} of the variance of the candidates' results."
    )
