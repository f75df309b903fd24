"""A sweep is one factorial grid of datasets, methods, widths, depths and ensemble sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from bdl_assets.core.plugins import Plugin
from bdl_assets.data.spec import DataSpec
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.stats.halving import Halving, Round, rounds, total_trials
from bdl_assets.study.cells import Cell, Design, Variant
from bdl_assets.study.definition import Selection, Study
from bdl_assets.study.table import TableSpec
from bdl_assets.study.tuning import TuningReplicate, edge_of
from bdl_assets.sweeps.criteria import Criteria


class Stop(NamedTuple):
    """An architecture that a race gave only its first replicates."""

    dataset: str
    method: str
    variant: str
    width: int
    depth: int
    replicates: int


class Tuning(NamedTuple):
    """How far the tuning of one dataset, model and architecture has got."""

    dataset: str
    method: str
    variant: str
    architecture: Architecture
    standing: Halving


@dataclass(frozen=True, kw_only=True)
class Sweep(Study):
    """Its datasets are either all synthetic or all tables."""

    criteria: Criteria = field(default_factory=Criteria)
    metrics: tuple[Plugin, ...] = ()  # the user's own
    stopped: tuple[Stop, ...] = ()  # by a race, which no study file describes
    searches: tuple[Tuning, ...] = ()  # by the rule of [tuning]; without it, none has begun

    def replicates_at(self, dataset: str, variant: Variant, architecture: Architecture) -> int:
        place = dataset, variant.method, variant.name, architecture.width, architecture.depth
        return self._stops.get(place) or self.replicates_of(dataset)

    def replicate_counts(self, dataset: str, variant: Variant) -> list[int]:
        """One for each of the architectures, in their order."""
        return [self.replicates_at(dataset, variant, each) for each in self.architectures]

    @cached_property
    def _stops(self) -> dict[tuple[object, ...], int]:
        return {stop[:-1]: stop.replicates for stop in self.stopped}

    def cells_in(self, design: Design, method: str, architecture: Architecture) -> list[Cell]:
        """Until its values are chosen, a tuned model has its trials in place of its replicates."""
        cells = self._unstopped(design, method, architecture)
        if not cells or not self.is_tuned:
            return cells
        chosen, trials = {}, []
        for spec, variant, standing in self._standings(method, architecture):
            if standing.winner is None:
                trials += self._trials(spec, variant, architecture, standing)
            else:
                chosen[spec.label, variant.name] = variant.candidates[standing.winner]
        return trials + [
            replace(cell, variant=recipe)
            for cell in cells
            if not (
                recipe := chosen.get((cell.replicate.spec.label, cell.variant.name), cell.variant)
            ).candidates
        ]

    def _unstopped(self, design: Design, method: str, architecture: Architecture) -> list[Cell]:
        cells = super().cells_in(design, method, architecture)
        if not self.stopped:
            return cells
        return [
            cell
            for cell in cells
            if cell.replicate.number
            < self.replicates_at(cell.replicate.spec.label, cell.variant, architecture)
        ]

    def fits_on(self, datasets: Selection) -> int:
        left_out = sum(
            self.replicates_of(stop.dataset) - stop.replicates
            for stop in self.stopped
            if datasets is None or stop.dataset in datasets
        )
        trials = len(self.data if datasets is None else datasets) * sum(
            total_trials(self.schedule(variant)) * len(self.architectures_of(variant.method))
            for variant in self.variants
            if variant.candidates
        )
        return super().fits_on(datasets) - left_out + trials

    @property
    def grid_variants(self) -> tuple[Variant, ...]:
        """Those that have the whole grid. Only they are judged on the claims, or raced."""
        return self.designs[0].variants

    @property
    def is_tuned(self) -> bool:
        return any(variant.candidates for variant in self.variants)

    def schedule(self, variant: Variant) -> list[Round]:
        """Replicates that are added later leave it, and so the choices, as they are."""
        return rounds(len(variant.recipes), self.replicates)

    @cached_property
    def tuning_replicates(self) -> dict[DataSpec, list[TuningReplicate]]:
        numbers = range(self.schedule(self.variants[0])[-1].trials)
        return {
            spec: [TuningReplicate(spec, -1 - number, self.seed) for number in numbers]
            for spec in self.data
        }

    @cached_property
    def _searches(self) -> dict[tuple[object, ...], Halving]:
        return {search[:-1]: search.standing for search in self.searches}

    def _standings(
        self, method: str, architecture: Architecture
    ) -> Iterator[tuple[DataSpec, Variant, Halving]]:
        for variant in self.variants_of(method):
            first = Halving((self.schedule(variant)[0].trials,) * len(variant.candidates))
            for spec in self.data if variant.candidates else ():
                place = spec.label, *variant.model, architecture
                yield spec, variant, self._searches.get(place, first)

    def _all_standings(self) -> Iterator[tuple[DataSpec, Variant, Architecture, Halving]]:
        for method in self.methods:
            for architecture in self.architectures_of(method):
                for spec, variant, standing in self._standings(method, architecture):
                    yield spec, variant, architecture, standing

    def _trials(
        self, spec: DataSpec, variant: Variant, architecture: Architecture, standing: Halving
    ) -> list[Cell]:
        return [
            Cell(candidate, architecture, replicate)
            for candidate, count in zip(variant.candidates, standing.trials, strict=True)
            for replicate in self.tuning_replicates[spec][:count]
        ]

    @property
    def trials(self) -> list[Cell]:
        return [cell for search in self._all_standings() for cell in self._trials(*search)]

    def later_cells(
        self, method: str, architecture: Architecture, datasets: Selection = None
    ) -> list[Cell]:
        cells = []
        for spec, variant, standing in self._standings(method, architecture):
            if standing.winner is None and (datasets is None or spec.label in datasets):
                count = total_trials(self.schedule(variant)) - sum(standing.trials)
                middle = variant.candidates[len(variant.candidates) // 2]
                cells += [Cell(middle, architecture, self.tuning_replicates[spec][0])] * count
                count = self.replicates_at(spec.label, variant, architecture)
                cells += [Cell(middle, architecture, self._replicates[spec][0])] * count
        return cells

    @property
    def tuned_settings(self) -> list[dict[str, Any]]:
        settings = {v.model: [each.settings for each in v.candidates] for v in self.variants}
        rows = []
        for spec, variant, architecture, standing in self._all_standings():
            if standing.winner is None:
                continue
            for key in variant.tuned:
                values = [each[key] for each in settings[variant.model]]
                rows.append(
                    {
                        "dataset": spec.label,
                        "method": variant.method,
                        "variant": variant.name,
                        "width": architecture.width or None,
                        "depth": architecture.depth or None,
                        "key": key,
                        "value": values[standing.winner],
                        "edge": edge_of(values[standing.winner], values),
                        "tried": list(dict.fromkeys(map(str, values))),
                    }
                )
        return rows

    @property
    def as_written(self) -> Self:
        return replace(super().as_written, searches=())

    @property
    def is_synthetic(self) -> bool:
        """Whether the true signal and noise are known, and there are out-of-distribution rows."""
        return isinstance(self.data[0], SyntheticSpec)

    @property
    def compares_methods(self) -> bool:
        return len(self.methods) > 1

    @property
    def stored_kind(self) -> str:
        return "synthetic" if self.is_synthetic else "table"

    @property
    def partial_state(self) -> str | None:
        if any(search.standing.winner is None for search in self.searches):
            return "incomplete"
        return "raced" if self.stopped else None

    @property
    def identity(self) -> list[object]:
        # False is the file's `model` key, which the ids of format 1 hash with each table.
        tables: list[object] = [
            (False, spec.label, spec.table.description)
            for spec in self.data
            if isinstance(spec, TableSpec)
        ]
        own_grids = [
            (design.variants[0].method, design.widths, design.depths)
            for design in self.designs[1:]
            if design.variants[0].has_architecture
        ]
        return [*tables, *filter(None, [self.columns, self.stopped, self.searches, own_grids])]

    @property
    def columns(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        columns: dict[str, Any] = {}
        if (criteria := self.criteria) != Criteria():
            columns |= {
                "verdict_metrics": criteria.metrics,
                "verdict_splits": criteria.splits,
                "margin": criteria.margin,
            }
        if self.metrics:
            columns["own_metrics"] = [f"{each.name} {each.fingerprint}" for each in self.metrics]
        if self.stopped:
            columns["raced"] = True
        return columns

    def reference_for(self, variant: Variant) -> Variant | None:
        """The variant whose posterior this one is measured against, if the study has any.

        It is a reference method with the same network and likelihood. Those with the same prior go
        first, and then those with the same training. A user's method has no such settings.
        """
        references = [
            other
            for other in self.variants
            if other.is_reference and (variant.is_black_box or _share_a_model(other, variant))
        ]

        def differences(other: Variant) -> tuple[bool, bool]:
            return _prior_scale(other) != _prior_scale(variant), other.training != variant.training

        return min(references, key=differences, default=None)


def _share_a_model(*variants: Variant) -> bool:
    """Whether they have one network and likelihood, whichever values tuning chooses."""
    first, *others = (
        (recipe.training.network(1, 1, 1), recipe.training.noise_model, recipe.module)
        for variant in variants
        for recipe in variant.recipes
    )
    return all(other == first for other in others)


def _prior_scale(variant: Variant) -> float | str | None:
    return variant.capabilities.prior_scale(variant.config)
