"""Training and storing an ensemble for each fold of a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import content_id, random_key
from bdl_assets.inference.method import Problems
from bdl_assets.nets.architecture import Architecture, Network
from bdl_assets.pipeline.batches import Advance
from bdl_assets.store.fits import StoredFit, read_arrays, stored_fits, write_fits
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Variant
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.work.folds import VERSION, FoldTask, train_fold
from bdl_assets.work.runner import Runner


@dataclass(frozen=True, kw_only=True)
class ModelFit:
    """A row of `model_fits`."""

    fit_id: str
    fold: int
    saved: bool
    members: int
    members_used: int
    method: str
    variant: str
    width: int
    depth: int
    key: int
    shard: Path


@dataclass(frozen=True, kw_only=True)
class FoldEnsembles:
    """One candidate's ensembles. Each fold's members are one stored fit."""

    study: ModelStudy
    variant: Variant
    architecture: Architecture
    members: int  # of each fold
    all_rows: bool = False  # whether they train on every row, and hold out none

    @cached_property
    def network(self) -> Network:
        width, depth = self.architecture.width, self.architecture.depth
        return self.variant.training.network(width, depth, self.study.table.x.shape[1])

    @cached_property
    def keys(self) -> list[int]:
        folds = range(self.study.table.folding.count)
        return [random_key("fold", self.study.seed, fold, self.all_rows) for fold in folds]

    @cached_property
    def fit_ids(self) -> list[str]:
        study, settings = self.study, (self.variant.settings_id, self.architecture.key)
        inputs = (study.spec.identity, study.seed, *settings, self.members, self.all_rows)
        return [content_id("fold", VERSION, *inputs, fold) for fold in range(len(self.keys))]

    def train(self, layout: Layout, runner: Runner, advance: Advance) -> Array:
        """Train the folds that are not stored. Returns all weights, [fold, member, parameter]."""
        seconds_each = self.study.search_seconds / len(self.fit_ids)
        for fit_id, fitted in runner.map(train_fold, self._untrained(layout)):
            write_fits(layout, self.variant.method, self.architecture.key, [fit_id], fitted)
            advance(seconds_each)
        stored = self._stored(layout)
        return read_arrays([stored[fit_id] for fit_id in self.fit_ids])["weights"]

    def describe(self, layout: Layout, *, members_used: int, saved: bool) -> list[ModelFit]:
        stored = self._stored(layout)
        return [
            ModelFit(
                fit_id=fit_id,
                fold=fold,
                saved=saved,
                members=self.members,
                members_used=members_used,
                method=self.variant.method,
                variant=self.variant.name,
                width=self.architecture.width,
                depth=self.architecture.depth,
                key=self.keys[fold],
                shard=stored[fit_id].shard,
            )
            for fold, fit_id in enumerate(self.fit_ids)
        ]

    def _stored(self, layout: Layout) -> dict[str, StoredFit]:
        return stored_fits(layout, self.variant.method, self.architecture.key)

    def _untrained(self, layout: Layout) -> Iterator[tuple[str, FoldTask]]:
        table, training, stored = self.study.table, self.variant.training, self._stored(layout)
        folds, y = table.folding.folds(self.study.seed), standardised(table.y)
        for fold, fit_id in enumerate(self.fit_ids):
            if fit_id in stored:
                continue
            rows = slice(None) if self.all_rows else table.folding.training(folds, fold)
            problems = Problems(
                network=self.network,
                likelihood=training.likelihood(),
                training=training,
                config=None,
                x=table.x[None, rows],
                y=y[None, rows],
            )
            yield fit_id, FoldTask(problems, self.keys[fold], self.members)


def standardised(y: Array) -> Array:
    """The target as the folds' networks and the baselines learn it."""
    return (y - np.mean(y)) / np.std(y)
