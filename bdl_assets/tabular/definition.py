"""The studies that make a table's model: a search over our recipes, or over a user's own grid."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest, random_key
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.inference import mclmc, methods_with
from bdl_assets.inference.mclmc import MCLMCConfig
from bdl_assets.inference.method import Cost, Fit
from bdl_assets.nets.architecture import Architecture, Network
from bdl_assets.nets.likelihood import InputDependentGaussian
from bdl_assets.pipeline.datasets import Points
from bdl_assets.pipeline.effort import training_seconds
from bdl_assets.pipeline.fit import fit_task
from bdl_assets.pipeline.score import Sizes, score_task
from bdl_assets.study.cells import Cell, Variant
from bdl_assets.study.definition import Study
from bdl_assets.study.table import TableSpec
from bdl_assets.tables.options import Reading
from bdl_assets.tables.table import Table
from bdl_assets.tabular.recipes import OF_A_GRID, RecipeConfig
from bdl_assets.tabular.relevance import PILOT_BINS, relevance
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.work.features import Features
from bdl_assets.work.heads import Head, HeadName, learn_head
from bdl_assets.work.recipes import (
    MAX_VALUES,
    Fold,
    Predictor,
    RecipeScoreTask,
    RecipeTask,
    halves,
)
from bdl_assets.work.sampling import sampler_settings

STORED_KIND = "model"
_MAX_FEATURES = 450  # that bins may bring a table up to
_MAX_EMPHASIS = 2.5

Learnt = TypeVar("Learnt")


@dataclass(frozen=True)
class ModelCandidate:
    variant: Variant
    architecture: Architecture

    @property
    def config(self) -> RecipeConfig:
        config = self.variant.config
        return config if isinstance(config, RecipeConfig) else OF_A_GRID

    @property
    def sampler(self) -> MCLMCConfig | None:
        steps = self.config.sampling_steps
        return sampler_settings(steps, self.config.members) if steps else None


@dataclass(frozen=True, kw_only=True)
class ModelStudy(Study):
    """It has one table and one method."""

    budget: float = 1.0
    _learnt: dict = field(default_factory=dict, compare=False, repr=False)  # see `_once`

    @property
    @abstractmethod
    def rows(self) -> ModelRows: ...

    @property
    def stored_kind(self) -> str:
        return STORED_KIND

    @property
    def spec(self) -> TableSpec:
        [spec] = (spec for spec in self.data if isinstance(spec, TableSpec))
        return spec

    @property
    def table(self) -> Table:
        return self.spec.table

    @property
    def method(self) -> str:
        [method] = self.methods
        return method

    @property
    def search_seconds(self) -> float:
        """The estimated time to train the search. The model's own networks take no longer."""
        return sum(training_seconds(self, cell) for cell in self.search_cells())

    def search_cells(self) -> Iterator[Cell]:
        for architecture in self.architectures:
            yield from self.cells(self.method, architecture)

    def predictor(self, candidate: ModelCandidate) -> Predictor:
        config, architecture = candidate.config, candidate.architecture
        features = self._once(self._features, config.bins, config.ramp)
        head = self._once(self._head, config.head)
        network = Network(
            architecture.width,
            architecture.depth,
            len(features),
            head.likelihood.outputs,
            candidate.variant.training.activation,
        )
        return Predictor(features=features, head=head, network=network, floor=self.rows.floor)

    def task(
        self, candidate: ModelCandidate, folds: Iterable[int], all_rows: bool = False
    ) -> RecipeTask:
        """One network for each of these folds. With `all_rows` they hold nothing out."""
        predictor = self.predictor(candidate)
        likelihood = predictor.head.likelihood
        if isinstance(likelihood, InputDependentGaussian):
            likelihood = replace(likelihood, beta=candidate.config.beta)
        return RecipeTask(
            predictor=predictor,
            likelihood=likelihood,
            training=candidate.variant.training,
            dropout=candidate.config.dropout,
            members=candidate.config.members,
            sampler=candidate.sampler,
            inputs=self.rows.inputs,
            y=self.rows.y,
            row_weights=self.rows.weights,
            folds=[self._fold(candidate, number, all_rows) for number in folds],
        )

    def fold_key(self, candidate: ModelCandidate, number: int, all_rows: bool) -> int:
        variant, architecture = candidate.variant.name, candidate.architecture.key
        return random_key("fold", self.seed, variant, architecture, number, all_rows)

    def _fold(self, candidate: ModelCandidate, number: int, all_rows: bool) -> Fold:
        rows, power = self.rows, candidate.config.emphasis
        emphasis = np.ones(len(rows.owners))
        if power:
            found = self._once(self._relevance, number, all_rows)
            emphasis *= np.minimum(found**power, _MAX_EMPHASIS)
        if candidate.config.screened:
            emphasis *= self._once(self._screening, number, all_rows)
        return Fold(
            training=self._training_rows(number, all_rows),
            held_out=np.flatnonzero(rows.folds == number),
            key=self.fold_key(candidate, number, all_rows),
            emphasis=emphasis,
        )

    def _once(self, learn: Callable[..., Learnt], *arguments: Hashable) -> Learnt:
        """What is learnt of the table is shared by all candidates."""
        if (key := (learn.__name__, *arguments)) not in self._learnt:
            self._learnt[key] = learn(*arguments)
        return self._learnt[key]

    def _head(self, name: HeadName) -> Head:
        return learn_head(name, self.rows.y, len(self.table.classes))

    def _features(self, bins: int, ramp: float) -> Features:
        most = min(_MAX_FEATURES, MAX_VALUES // len(self.rows))
        return Features.learn(self.rows.inputs, bins, ramp, most)

    def _training_rows(self, number: int, all_rows: bool) -> Array:
        return np.arange(len(self.rows)) if all_rows else self.rows.training(number)

    def _relevance(self, number: int, all_rows: bool) -> Array:
        features = self._once(self._features, PILOT_BINS, 1.0)
        key = random_key(self.seed, "relevance", number, all_rows)
        return relevance(self.rows, features, self._training_rows(number, all_rows), key)

    def _screening(self, number: int, all_rows: bool) -> Array:
        from bdl_assets.tabular.screening import screen  # scikit-learn is slow to import

        key = random_key(self.seed, "screening", number, all_rows)
        return screen(self.rows, self._training_rows(number, all_rows), key)


@dataclass(frozen=True, kw_only=True)
class GridSearch(ModelStudy):
    """Its cells are those of a sweep over the table. The best of them becomes the model."""

    @cached_property
    def rows(self) -> ModelRows:
        return ModelRows.of(self.table, self.seed)

    @property
    def identity(self) -> list[object]:
        # A sweep over the same table hashes False in the place of True.
        return [(True, self.spec.label, self.table.description)]


def check_grid_search(study: GridSearch) -> None:
    """The model needs independent members, and each member's predicted noise."""

    def needs(requirement: str) -> InputError:
        return InputError(f"{study.source}: model = true needs {requirement}.")

    if len(study.data) != 1 or not isinstance(study.data[0], TableSpec):
        raise needs("exactly one table")
    ensembles = methods_with(lambda method: method.independent_members)
    if len(study.methods) != 1 or study.method not in ensembles:
        raise needs(f"{' or '.join(ensembles)} as the only method")
    for variant in study.variants:
        if not isinstance(variant.training.likelihood(), InputDependentGaussian):
            raise needs('training.noise_model = "input_dependent"')


@dataclass(frozen=True, kw_only=True)
class FoldsSpec(TableSpec):
    """A model's rows as a study's data. Each replicate holds out one fold."""

    rows: ModelRows = field(compare=False, repr=False)

    @classmethod
    def of_rows(cls, rows: ModelRows, file: str) -> Self:
        splits = _splits(rows, 0)
        return cls(
            train_size=len(splits["train"]),
            validation_size=len(splits["validation"]),
            test_size=len(splits["test"]),
            ood_size=0,
            fingerprint=rows.fingerprint,
            table=rows.table,
            name=cls.name_of(rows.table, file),
            rows=rows,
        )

    @property
    def classes(self) -> int:  # type: ignore[override]  # other sources know it without data
        return len(self.table.classes)

    def sizes_of(self, number: int, seed: int) -> dict[str, int]:
        return {split: len(indices) for split, indices in _splits(self.rows, number).items()}

    def draw(self, number: int, seed: int) -> Dataset:
        x, y, positions = self.table.x, self.rows.y, self.rows.positions
        return {
            split: Split(x[positions[indices]], y[indices], np.full(len(indices), np.nan))
            for split, indices in _splits(self.rows, number).items()
        }


def _splits(rows: ModelRows, fold: int) -> dict[str, Array]:
    return {"train": rows.training(fold)} | halves(np.flatnonzero(rows.folds == fold))


@dataclass(frozen=True, kw_only=True)
class RecipeSearch(ModelStudy):
    """Each recipe is a variant with one architecture, and each fold is a replicate."""

    watched: tuple[Path, Reading] | None = None  # a file of new rows to evaluate the model on

    @property
    def rows(self) -> ModelRows:
        assert isinstance(self.spec, FoldsSpec)
        return self.spec.rows

    @property
    def identity(self) -> list[object]:
        rows = self.rows
        notes = [remark.text.flags for remark in rows.remarks]
        numbering = digest(rows.positions.tobytes())
        zoned = [column.zoned for column in rows.encoding.columns]
        settings = self.table.classes, self.table.weight_column, zoned, self.budget
        return [self.spec.label, self.table.description, numbering, notes, *settings]

    @property
    def candidates(self) -> list[ModelCandidate]:
        return [
            ModelCandidate(design.variants[0], design.architectures[0]) for design in self.designs
        ]

    def network(self, cell: Cell) -> Network:
        return self.predictor(ModelCandidate(cell.variant, cell.architecture)).network

    def cost(self, cell: Cell) -> Cost:
        if sampler := ModelCandidate(cell.variant, cell.architecture).sampler:
            return mclmc.cost(
                self.network(cell), cell.variant.training, sampler, self.spec.train_size
            )
        return super().cost(cell)


@fit_task.register
def _recipe_task(study: RecipeSearch, cells: list[Cell], points: Points) -> RecipeTask:
    """The rows come from the study, since the stored points have lost weights and precision."""
    candidate = ModelCandidate(cells[0].variant, cells[0].architecture)
    return study.task(candidate, [cell.replicate.number for cell in cells])


@score_task.register
def _recipe_score_task(
    study: RecipeSearch, cells: list[Cell], fit: Fit, sizes: Sizes, points: Points
) -> RecipeScoreTask:
    task = _recipe_task(study, cells, points)
    return RecipeScoreTask(replace(task, trained=fit.arrays["weights"]))
