"""Training and storing a candidate's ensemble for each fold of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.pipeline.batches import Advance
from bdl_assets.store.fits import StoredFit, read_arrays, stored_fits, write_fits
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.definition import ModelCandidate, ModelStudy
from bdl_assets.work.recipes import VERSION, RecipeTask, train_recipe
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
    layout: Layout
    candidate: ModelCandidate
    members: int  # of each fold
    all_rows: bool = False  # whether they train on every row, and hold out none
    # The first member of each fold, [fold, 1, parameter], if the search has trained it.
    searched: Array | None = field(default=None, repr=False)

    @cached_property
    def fit_ids(self) -> list[str]:
        study, candidate = self.study, self.candidate
        settings = (
            candidate.variant.name,
            candidate.variant.settings_id,
            candidate.architecture.key,
        )
        inputs = (study.rows.fingerprint, study.seed, *settings, self.members, self.all_rows)
        folds = range(study.rows.folding.count)
        return [content_id("fold", VERSION, *inputs, fold) for fold in folds]

    def weights(self) -> Array:
        """[fold, member, parameter], once they are trained."""
        fits = self._fits()
        if any(fit.status == "diverged" for fit in fits):
            raise InputError("Training diverged on a fold. Try another seed.")
        return read_arrays(fits)["weights"]

    def describe(self, *, saved: bool) -> list[ModelFit]:
        variant, architecture = self.candidate.variant, self.candidate.architecture
        return [
            ModelFit(
                fit_id=self.fit_ids[fold],
                fold=fold,
                saved=saved,
                members=self.members,
                members_used=self.members,
                method=variant.method,
                variant=variant.name,
                width=architecture.width,
                depth=architecture.depth,
                key=self.study.fold_key(self.candidate, fold, self.all_rows),
                shard=fit.shard,
            )
            for fold, fit in enumerate(self._fits())
        ]

    def untrained(self) -> Iterator[tuple[str, RecipeTask]]:
        stored = self._stored()
        for fold, fit_id in enumerate(self.fit_ids):
            if fit_id not in stored:
                task = self.study.task(self.candidate, [fold], self.all_rows)
                searched = None if self.searched is None else self.searched[[fold]]
                yield fit_id, replace(task, members=self.members, trained=searched)

    def _fits(self) -> list[StoredFit]:
        stored = self._stored()
        return [stored[fit_id] for fit_id in self.fit_ids]

    def _stored(self) -> dict[str, StoredFit]:
        return stored_fits(self.layout, self.study.method, self.candidate.architecture.key)


def train_ensembles(ensembles: Sequence[FoldEnsembles], runner: Runner, advance: Advance) -> None:
    """Trains and stores the folds that are not stored yet."""
    seconds_each = ensembles[0].study.search_seconds / sum(len(each.fit_ids) for each in ensembles)
    tasks = (((each, fit_id), task) for each in ensembles for fit_id, task in each.untrained())
    for (each, fit_id), fitted in runner.map(train_recipe, tasks):
        architecture = each.candidate.architecture.key
        write_fits(each.layout, each.study.method, architecture, [fit_id], fitted)
        advance(seconds_each)
