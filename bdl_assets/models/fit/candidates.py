"""A search's candidates: how each is trained on the folds, and predicts the rows they held out."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator, random_key
from bdl_assets.inference.mclmc import MCLMCConfig
from bdl_assets.models.fit import lengths
from bdl_assets.models.fit.recipes import ModelRecipe, default_recipes
from bdl_assets.models.fit.relevance import PILOT_BINS, relevance
from bdl_assets.models.fit.sampling import sampler_settings
from bdl_assets.models.fit.training import MAX_VALUES, Fold, TrainingJob
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.heads import Head, HeadName
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.rows import ModelRows
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.likelihood import InputDependentGaussian
from bdl_assets.tables.encoding import learnt_inputs

_MAX_FEATURES = 450  # that bins may bring a table up to
_MAX_EMPHASIS, _LENGTHS_GAIN = 2.5, 2.0

Learnt = TypeVar("Learnt")


@dataclass(frozen=True)
class Search:
    """The rows and the recipes. What is learnt of the rows is shared by all recipes."""

    rows: ModelRows
    recipes: tuple[ModelRecipe, ...]
    seed: int
    budget: float = 1.0
    _learnt: dict = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of_default_recipes(cls, rows: ModelRows, seed: int, budget: float) -> Self:
        return cls(rows, default_recipes(rows.task, rows.inputs.shape, budget), seed, budget)

    def untrained(self, recipe: ModelRecipe) -> Component:
        features = self._once(self._features, recipe.config.bins, recipe.config.ramp)
        head, size = self._once(self._head, recipe.config.head), recipe.architecture
        network = Network(
            size.width,
            size.depth,
            len(features),
            head.likelihood.outputs,
            recipe.training.activation,
            recipe.training.residual,
        )
        return Component(
            name=recipe.name, features=features, head=head, network=network, weights=np.empty(0)
        )

    def job(self, recipe: ModelRecipe, folds: Iterable[int], all_rows: bool = False) -> TrainingJob:
        """The recipe's first members for each of these folds. With `all_rows` none is held out."""
        component = self.untrained(recipe)
        likelihood = component.head.likelihood
        if isinstance(likelihood, InputDependentGaussian):
            likelihood = replace(likelihood, beta=recipe.config.beta)
        return TrainingJob(
            component=component,
            likelihood=likelihood,
            training=recipe.training,
            dropout=recipe.config.dropout,
            members=recipe.config.members,
            sampler=sampler_of(recipe),
            y=self.rows.y,
            row_weights=self.rows.weights,
            folds=[self._fold(recipe, number, all_rows) for number in folds],
        )

    def job_without(self, recipe: ModelRecipe, held_out: Array, key: int) -> TrainingJob:
        """One network that is denied a block of rows. It keeps the first fold's emphasis."""
        job = self.job(recipe, [0])
        fold = replace(
            job.folds[0], training=np.flatnonzero(~held_out), key=key, inputs=self.rows.inputs
        )
        return replace(job, folds=[fold])

    def fold_key(self, recipe: ModelRecipe, number: int, all_rows: bool) -> int:
        return random_key("fold", self.seed, recipe.name, recipe.architecture.key, number, all_rows)

    def _fold(self, recipe: ModelRecipe, number: int, all_rows: bool) -> Fold:
        emphasis = np.full(len(self.rows.owners), float(not recipe.config.blind))
        if recipe.config.by_lengths:
            emphasis *= self._once(self._lengths, number, all_rows)
        if power := recipe.config.emphasis:
            relevances = self._once(self._relevance, number, all_rows)
            emphasis *= np.minimum(relevances**power, _MAX_EMPHASIS)
        if recipe.config.screened:
            emphasis *= self._once(self._screening, number, all_rows)
        return Fold(
            training=self._training_rows(number, all_rows),
            key=self.fold_key(recipe, number, all_rows),
            emphasis=emphasis,
            inputs=self.rows.inputs_for(None if all_rows else number),
        )

    def _once(self, learn: Callable[..., Learnt], *arguments: Hashable) -> Learnt:
        if (key := (learn.__name__, *arguments)) not in self._learnt:
            self._learnt[key] = learn(*arguments)
        return self._learnt[key]

    def _head(self, name: HeadName) -> Head:
        return self.rows.task.head(name, self.rows.y, self.rows.exposure)

    def _features(self, bins: int, ramp: float) -> Features:
        most = min(_MAX_FEATURES, MAX_VALUES // len(self.rows))
        columns = self.rows.encoding.columns
        effects = set(np.flatnonzero(learnt_inputs(columns)).tolist())
        exposures = (i for i, at in enumerate(self.rows.owners) if columns[at].kind == "exposure")
        exposure, rows = next(exposures, None), self.rows
        return Features.learn(rows.inputs, bins, ramp, most, effects, exposure, rows.weights)

    def _training_rows(self, number: int, all_rows: bool) -> Array:
        return np.arange(len(self.rows)) if all_rows else self.rows.training(number)

    def _relevance(self, number: int, all_rows: bool) -> Array:
        features = self._once(self._features, PILOT_BINS, 1.0)
        key = random_key(self.seed, "relevance", number, all_rows)
        inputs = self.rows.inputs_for(None if all_rows else number)
        return relevance(self.rows, inputs, features, self._training_rows(number, all_rows), key)

    def _lengths(self, number: int, all_rows: bool) -> Array:
        rows, features = self.rows, self._once(self._features, 0, 1.0)
        random = generator(self.seed, "lengths", number, all_rows)
        sample = random.permutation(self._training_rows(number, all_rows))[: lengths.MAX_ROWS]
        x = features(rows.inputs_for(None if all_rows else number), sample)[:, : features.plain]
        y, emphasis = (
            rows.task.responses(rows.y, rows.exposure)[0][sample, 0],
            np.zeros(len(rows.owners)),
        )
        emphasis[features.source[: features.plain]] = _LENGTHS_GAIN * np.sqrt(
            lengths.importances(x, y)
        )
        return emphasis

    def _screening(self, number: int, all_rows: bool) -> Array:
        from bdl_assets.models.fit.screening import screen  # scikit-learn is slow to import

        key = random_key(self.seed, "screening", number, all_rows)
        inputs = self.rows.inputs_for(None if all_rows else number)
        return screen(self.rows, inputs, self._training_rows(number, all_rows), key)


def sampler_of(recipe: ModelRecipe) -> MCLMCConfig | None:
    steps = recipe.config.sampling_steps
    return sampler_settings(steps, recipe.config.members) if steps else None


@dataclass(frozen=True)
class CrossValidated:
    """A recipe with the networks of every fold."""

    search: Search
    recipe: ModelRecipe
    weights: Array  # [fold, member, parameter]

    @property
    def component(self) -> Component:
        """These networks, calibrated on `ModelRows.sample`."""
        return self._calibrated[0]

    def predict(self, indices: Array) -> Any:
        """The calibrated prediction of these rows, each by the networks that did not see it."""
        return self.search.rows.task.of_outputs(self.component, self._outputs(indices)[None])

    @property
    def of_sample(self) -> Any:
        """The same for `ModelRows.sample`."""
        return self._calibrated[1]

    @cached_property
    def _calibrated(self) -> tuple[Component, Any]:
        rows = self.search.rows
        trained = replace(self.search.untrained(self.recipe), weights=self.weights)
        outputs, y = self._outputs(rows.sample), rows.y[rows.sample]
        component = rows.task.calibrated(trained, outputs, y, rows.masses(rows.sample))
        return component, rows.task.of_outputs(component, outputs[None])

    def _outputs(self, indices: Array) -> Array:
        """[member, row, output]."""
        rows, component = self.search.rows, self.search.untrained(self.recipe)
        width = component.network.outputs + (component.features.exposure is not None)
        outputs = np.empty((self.weights.shape[1], len(indices), width))
        for fold in np.unique(folds := rows.folds[indices]):
            x = component.features(rows.inputs, indices[folds == fold])
            outputs[:, folds == fold] = component.outputs(self.weights[fold], x)
        return outputs
