"""`bdl run --race`: replicates go in rounds, and an architecture out of contention gets no more."""

from dataclasses import replace
from itertools import product

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.data.spec import DataSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.stats.race import FIRST_ROUND, Race
from bdl_assets.store.errors import stored_errors
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_split_scores
from bdl_assets.study.cells import Cell, Variant
from bdl_assets.study.definition import Selection, Study
from bdl_assets.sweeps.analysis.cube import SMALLEST_SCORE
from bdl_assets.sweeps.study import Stop, Sweep

_HANDICAP = 100.0  # in log error: an architecture whose fits all failed is never recommended


def with_race(study: Study, datasets: Selection = None) -> Sweep:
    if not isinstance(study, Sweep):
        raise InputError(f"Only a sweep over a grid can be raced, and {study.name} is not one.")
    if len(study.architectures) < 2:
        raise InputError(f"{study.source}: a race needs two architectures, and the grid has one.")
    if study.replicates <= FIRST_ROUND:
        raise InputError(
            f"{study.source}: a race gives every architecture {FIRST_ROUND} replicates, so with"
            f" replicates = {study.replicates} it could save nothing. Raise that, or do not race."
        )
    if datasets is not None:
        raise InputError(
            "A race covers all of a study's datasets, so it cannot be limited to some."
        )
    return replace(study, rules=(*study.rules, race))


def race(study: Sweep, layout: Layout) -> Sweep:
    """The rule: each contest is replayed from its start, as far as the stored scores go."""
    stops = (stop for contest in contests_of(study, layout) for stop in contest.stops())
    return replace(study, stopped=tuple(sorted(stops)))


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
        self._errors = np.full(shape, np.nan)  # validation L1, [replicate, architecture]
        self.stored, self._ok, self._finished = np.zeros((3, *shape), bool)

    def record(self, cell: Cell, status: str | None, validation_l1: float, finished: bool) -> None:
        """`status` is that of its stored fit. It is finished once scored, or if its code raised."""
        place = cell.replicate.number, self.architectures.index(cell.architecture)
        self.stored[place], self._ok[place] = status is not None, status == "ok"
        self._errors[place], self._finished[place] = validation_l1, finished

    def replay(self, layout: Layout) -> None:
        """An architecture on which the user's code raised is not shown to be poor, and goes on."""
        while not self.race.is_over:
            was_run = np.arange(len(self.stored))[:, None] < self.race.counts
            if not self._finished[was_run].all():
                return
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


def contests_of(study: Sweep, layout: Layout) -> list[Contest]:
    contests = {
        (spec, variant.model): Contest(study, spec, variant)
        for spec, variant in product(study.data, study.grid_variants)
    }
    methods = dict.fromkeys(variant.method for variant in study.grid_variants)
    for method, architecture in product(methods, study.architectures):
        cells, place = study.cells(method, architecture), (layout, method, architecture.key)
        cells = [cell for cell in cells if not cell.is_trial]
        fits, errors = stored_fits(*place), stored_errors(*place)
        fit_ids, largest = [cell.fit_id for cell in cells], study.ensemble_sizes[-1:]
        scored, values = read_split_scores(*place, fit_ids, largest, "validation", ["l1"])
        for cell, is_scored, value in zip(cells, scored.ravel(), values.ravel(), strict=True):
            contest = contests[cell.replicate.spec, cell.variant.model]
            if fit := fits.get(cell.fit_id):
                contest.record(cell, fit.status, value, finished=is_scored)
            elif cell.fit_id in errors:
                contest.record(cell, None, np.nan, finished=True)
    for contest in contests.values():
        contest.replay(layout)
    return list(contests.values())
