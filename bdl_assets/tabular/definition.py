"""A model's search as a study. Each recipe is a variant, and each fold a replicate."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import digest
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.inference import mclmc, methods_with
from bdl_assets.inference.method import Cost, Fit
from bdl_assets.models.fit.candidates import Search, sampler_of
from bdl_assets.models.fit.recipes import ModelRecipe
from bdl_assets.models.fit.scoring import ScoringJob, halves
from bdl_assets.models.fit.training import TrainingJob
from bdl_assets.models.rows import ModelRows
from bdl_assets.nets.architecture import Network
from bdl_assets.pipeline.datasets import Points
from bdl_assets.pipeline.effort import training_seconds
from bdl_assets.pipeline.fit import fit_task
from bdl_assets.pipeline.score import Sizes, score_task
from bdl_assets.study.cells import Cell, Design, Variant
from bdl_assets.study.definition import Study
from bdl_assets.study.table import TableSpec
from bdl_assets.tables.options import Reading

STORED_KIND = "model"
METHOD = methods_with(lambda method: method.independent_members)[0]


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
        return len(self.rows.task.classes)

    def inputs(self, seed: int) -> int:
        return self.rows.inputs.shape[1]

    def sizes_of(self, number: int, seed: int) -> dict[str, int]:
        return {split: len(indices) for split, indices in _splits(self.rows, number).items()}

    def draw(self, number: int, seed: int) -> Dataset:
        x, y = self.rows.encoding.standardised(self.rows.inputs_for(number)), self.rows.y
        return {
            split: Split(x[indices], y[indices], np.full(len(indices), np.nan))
            for split, indices in _splits(self.rows, number).items()
        }


def _splits(rows: ModelRows, fold: int) -> dict[str, Array]:
    return {"train": rows.training(fold)} | halves(np.flatnonzero(rows.folds == fold))


def designs_of(search: Search, spec: FoldsSpec) -> tuple[Design, ...]:
    """Recipes that differ only in size, as those of a grid do, share a design."""
    sizes: dict[Variant, list[tuple[int, int]]] = {}
    for recipe in search.recipes:
        size = recipe.architecture.width, recipe.architecture.depth
        sizes.setdefault(variant_of(recipe), []).append(size)
    return tuple(
        Design(
            (spec,), tuple(sorted({w for w, _ in each})), tuple(sorted({d for _, d in each})), (v,)
        )
        for v, each in sizes.items()
    )


def variant_of(recipe: ModelRecipe) -> Variant:
    return Variant(METHOD, recipe.name, recipe.training, recipe.config)


def recipe_of(cell: Cell) -> ModelRecipe:
    variant = cell.variant
    return ModelRecipe(variant.name, cell.architecture, variant.training, variant.config)


@dataclass(frozen=True, kw_only=True)
class ModelStudy(Study):
    search: Search = field(compare=False, repr=False)
    watched: tuple[Path, Reading] | None = None  # a file of new rows to evaluate the model on

    @property
    def stored_kind(self) -> str:
        return STORED_KIND

    @property
    def rows(self) -> ModelRows:
        return self.search.rows

    @property
    def identity(self) -> list[object]:
        rows, table = self.rows, self.rows.table
        return [
            self.data[0].label,
            table.description,
            digest(rows.positions.tobytes()),
            [remark.text.flags for remark in rows.remarks],
            [getattr(column, "zoned", None) for column in rows.encoding.columns],
            rows.task.classes,
            table.weight_column,
            self.search.budget,
        ]

    @cached_property
    def search_seconds(self) -> float:
        """The estimated time to train the search. The model's own networks take no longer."""
        return sum(training_seconds(self, cell) for cell in self.search_cells())

    def search_cells(self) -> Iterator[Cell]:
        for architecture in self.architectures:
            yield from self.cells(METHOD, architecture)

    def network(self, cell: Cell) -> Network:
        return self.search.untrained(recipe_of(cell)).network

    def cost(self, cell: Cell) -> Cost:
        if sampler := sampler_of(recipe_of(cell)):
            rows = cell.replicate.spec.train_size
            return mclmc.cost(self.network(cell), cell.variant.training, sampler, rows)
        return super().cost(cell)


@fit_task.register
def _training_job(study: ModelStudy, cells: list[Cell], points: Points) -> TrainingJob:
    """The rows come from the study, since the stored points have lost weights and precision."""
    return study.search.job(recipe_of(cells[0]), [cell.replicate.number for cell in cells])


@score_task.register
def _scoring_job(
    study: ModelStudy, cells: list[Cell], fit: Fit, sizes: Sizes, points: Points
) -> ScoringJob:
    rows, component = study.rows, study.search.untrained(recipe_of(cells[0]))
    return ScoringJob(
        task=rows.task,
        component=replace(component, weights=fit.arrays["weights"]),
        held_out=[np.flatnonzero(rows.folds == cell.replicate.number) for cell in cells],
        inputs=rows.inputs,
        y=rows.y,
        row_weights=rows.weights,
    )
