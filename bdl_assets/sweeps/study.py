"""A sweep is one factorial grid of datasets, methods, widths, depths and ensemble sizes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from bdl_assets.core.plugins import Plugin
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.study.cells import Cell, Design, Variant
from bdl_assets.study.definition import Selection, Study
from bdl_assets.study.table import TableSpec
from bdl_assets.sweeps.criteria import Criteria


class Stop(NamedTuple):
    """An architecture that a race gave only its first replicates."""

    dataset: str
    method: str
    variant: str
    width: int
    depth: int
    replicates: int


@dataclass(frozen=True, kw_only=True)
class Sweep(Study):
    """Its datasets are either all synthetic or all tables."""

    criteria: Criteria = field(default_factory=Criteria)
    metrics: tuple[Plugin, ...] = ()  # the user's own
    stopped: tuple[Stop, ...] = ()  # by a race, which no study file describes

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
        return super().fits_on(datasets) - sum(
            self.replicates_of(stop.dataset) - stop.replicates
            for stop in self.stopped
            if datasets is None or stop.dataset in datasets
        )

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
        return "raced" if self.stopped else None

    @property
    def identity(self) -> list[object]:
        # False is the file's `model` key, which the ids of format 1 hash with each table.
        tables: list[object] = [
            (False, spec.label, spec.table.description)
            for spec in self.data
            if isinstance(spec, TableSpec)
        ]
        return [*tables, *filter(None, [self.columns, self.stopped])]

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
            if other.is_reference and (variant.is_black_box or _model(other) == _model(variant))
        ]

        def differences(other: Variant) -> tuple[bool, bool]:
            return _prior_scale(other) != _prior_scale(variant), other.training != variant.training

        return min(references, key=differences, default=None)


def _model(variant: Variant) -> tuple[object, ...]:
    """What its settings say of the network and the likelihood, at any one architecture."""
    return variant.training.network(1, 1, 1), variant.training.noise_model, variant.module


def _prior_scale(variant: Variant) -> float | str | None:
    return variant.capabilities.prior_scale(variant.config)
