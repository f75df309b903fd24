"""`bdl run --race`: replicates go in rounds, and an architecture out of contention gets no more."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.data.spec import DataSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.plan import make_plan
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.stats.race import FIRST_ROUND, Race
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import register
from bdl_assets.store.scores import read_split_scores
from bdl_assets.study.cells import Cell, Variant
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.analysis.cube import SMALLEST_SCORE
from bdl_assets.sweeps.study import Stop, Sweep
from bdl_assets.work.runner import Runner

_HANDICAP = 100.0  # in log error: an architecture whose fits all failed is never recommended


def check_can_race(study: Study) -> Sweep:
    if not isinstance(study, Sweep):
        raise InputError(f"Only a sweep over a grid can be raced, and {study.name} is not one.")
    if len(study.architectures) < 2:
        raise InputError(f"{study.source}: a race needs two architectures, and the grid has one.")
    if study.replicates <= FIRST_ROUND:
        raise InputError(
            f"{study.source}: a race gives every architecture {FIRST_ROUND} replicates, so with"
            f" replicates = {study.replicates} it could save nothing. Raise that, or do not race."
        )
    return study


class Contest:
    """One dataset and model, whose architectures race each other, the cheapest first."""

    def __init__(self, study: Sweep, spec: DataSpec, variant: Variant) -> None:
        self.spec, self.variant = spec, variant
        self._replicates = [each for each in study.datasets if each.spec == spec]

        def cost(architecture: Architecture) -> tuple[int, int]:
            cell = Cell(variant, architecture, self._replicates[0])
            return study.network(cell).parameters, architecture.depth

        self.architectures = sorted(study.architectures, key=cost)
        shape = len(self._replicates), len(self.architectures)
        self.race = Race(
            *shape, alpha_per_look(len(study.looks)), study.criteria.margin, spec.overlap
        )
        self.stored, self._errors = np.zeros(shape, bool), np.full(shape, np.nan)
        self._ok = np.zeros(shape, bool)

    def record(self, cell: Cell, status: str, validation_l1: float) -> None:
        place = cell.replicate.number, self.architectures.index(cell.architecture)
        self.stored[place], self._errors[place] = True, validation_l1
        self._ok[place] = status == "ok"

    def advance(self, layout: Layout) -> None:
        """An architecture on which the user's code raised is not shown to be poor, and goes on."""
        was_run = np.arange(len(self.stored))[:, None] < self.race.counts
        raised = np.asarray((was_run & ~self.stored).any(axis=0))
        self.race.advance(self._log_errors(was_run, layout), spared=raised)

    def _log_errors(self, was_run: Array, layout: Layout) -> Array:
        """A fit that was run and has no value counts as the constant, as a diverged one does."""
        errors = self._errors.copy()
        failed = np.isnan(errors) & was_run
        for number in np.flatnonzero(failed.any(axis=1)):
            rows = dataset_of(layout, self._replicates[number])
            errors[number, failed[number]] = np.abs(
                rows["validation"].y - rows["train"].y.mean()
            ).mean()
        always_failed = ~(self._ok & was_run).any(axis=0)
        return np.log(np.maximum(errors, SMALLEST_SCORE)) + _HANDICAP * always_failed

    def stops(self) -> list[Stop]:
        """The study keeps all up to the last stored replicate, or `bdl gc` would delete it."""
        numbers = np.arange(1, len(self.stored) + 1)[:, None]
        counts = np.maximum(self.race.counts, (numbers * self.stored).max(axis=0))
        model = self.spec.label, self.variant.method, self.variant.name
        return [
            Stop(*model, architecture.width, architecture.depth, had)
            for architecture, had in zip(self.architectures, counts.tolist(), strict=True)
            if had < len(self._replicates)
        ]


def run_race(
    study: Sweep, layout: Layout, runner: Runner, begin: Callable[[str, float], Advance]
) -> tuple[Sweep, int]:
    """The study without the cells that the race left out, and the number of fits trained.

    `begin` is told of each round, by a title and its estimated seconds.
    """
    contests, number = contests_of(study, layout), 0
    before = sum(contest.stored.sum() for contest in contests)
    while True:
        raced = replace(study, stopped=tuple(sorted(s for each in contests for s in each.stops())))
        if all(contest.race.is_over for contest in contests):
            return raced, int(sum(contest.stored.sum() for contest in contests) - before)
        number += 1
        title = f"race, round {number}: {raced.fits:,} of {study.fits:,} fits"
        advance = begin(title, make_plan(raced, layout, workers=1).seconds)
        register(layout, raced)
        for method in study.methods:
            wanted = dict.fromkeys(study.architectures, study.ensemble_sizes)
            work = raced, method, wanted, layout, runner, advance
            list(fit_architectures(*work, retry=number == 1, score_too=True))
            list(score_ensembles(*work))
        _read_fits(study, layout, contests)
        for contest in contests:
            contest.advance(layout)


def contests_of(study: Sweep, layout: Layout) -> list[Contest]:
    contests = [Contest(study, spec, variant) for spec in study.data for variant in study.variants]
    _read_fits(study, layout, contests)
    return contests


def _read_fits(study: Sweep, layout: Layout, contests: list[Contest]) -> None:
    by_case = {(each.spec.label, each.variant.method, each.variant.name): each for each in contests}
    for method, architecture in product(study.methods, study.architectures):
        cells, place = study.cells(method, architecture), (layout, method, architecture.key)
        stored, fit_ids = stored_fits(*place), [cell.fit_id for cell in cells]
        largest = study.ensemble_sizes[-1:]
        _, values = read_split_scores(*place, fit_ids, largest, "validation", ["l1"])
        for cell, value in zip(cells, values.ravel(), strict=True):
            if fit := stored.get(cell.fit_id):
                case = cell.replicate.spec.label, method, cell.variant.name
                by_case[case].record(cell, fit.status, value)
