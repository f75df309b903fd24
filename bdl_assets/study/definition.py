"""A study: designs of datasets × methods × architectures, with ensemble sizes and replicates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from bdl_assets.core.identity import content_id
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.inference import method_named
from bdl_assets.inference.method import Cost
from bdl_assets.nets.architecture import NO_ARCHITECTURE, Architecture, Network
from bdl_assets.nets.module import ModuleNetwork
from bdl_assets.study.cells import Cell, Design, Variant

Selection = Collection[str] | None
"""The labels of some of a study's datasets, or None for all."""
Rule = Callable[[Any, Any], "Study"]
"""Takes a study and a warehouse's `Layout`, and gives the study with its next round's cells."""


@dataclass(frozen=True, kw_only=True)
class Study(ABC):
    """What the shared pipeline needs to know. Each kind of study adds the rest in a subclass."""

    kind: Any = field(compare=False, repr=False)  # its `pipeline.kind.StudyKind`, a layer above
    name: str
    title: str
    seed: int
    replicates: int
    designs: tuple[Design, ...]
    ensemble_sizes: tuple[int, ...]  # ascending, like every axis
    text: str = field(repr=False)  # the study file
    source: str  # where it came from, for messages
    file: Path | None  # absolute; None for a preset
    # The changed defaults with which its file was read; see `study.defaults`.
    defaults: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    max_replicates: int | None = None
    grown: tuple[tuple[str, int], ...] = ()  # the datasets that have more than `replicates`
    rules: tuple[Rule, ...] = ()  # in the order in which `pipeline.rounds` applies them

    @property
    @abstractmethod
    def stored_kind(self) -> str:
        """Its value of `studies.kind` in the warehouse."""

    @property
    @abstractmethod
    def identity(self) -> list[object]:
        """What its results depend on, beside the cells and the ensemble sizes."""

    @property
    def columns(self) -> dict[str, Any]:
        """What its kind adds to its row of `studies`."""
        return {}

    @property
    def partial_state(self) -> str | None:
        """What `bdl status` calls it, if its rounds left out cells that verdicts need."""
        return None

    @property
    def as_written(self) -> Self:
        """The study without those changes by its rounds that Dagster is not to show as an edit."""
        return replace(self, grown=())

    @property
    def image_ids(self) -> list[str]:
        """The ids of the attacks on photographs that the store must keep for it."""
        return []

    @property
    def trials(self) -> list[Cell]:
        """The fits by which its rounds chose its cells. The store keeps them; no table has them."""
        return []

    @property
    def tuned_settings(self) -> list[dict[str, Any]]:
        """Its rows of that table."""
        return []

    def later_cells(
        self, method: str, architecture: Architecture, datasets: Selection = None
    ) -> list[Cell]:
        """Stand-ins, of about the same cost, for the cells that later rounds are sure to want."""
        return []

    @cached_property
    def definition_id(self) -> str:
        return content_id(
            self.name,
            self.title,
            [replicate.dataset_id for replicate in self.datasets],
            (self.widths, self.depths, self.ensemble_sizes),
            [(variant.name, variant.settings_id) for variant in self.variants],
            *self.identity,
            *([self.looks] if self.may_grow else []),
        )

    @cached_property
    def looks(self) -> tuple[int, ...]:
        """The counts of replicates at which verdicts are read, as in a group sequential trial.

        Each look doubles the last, which keeps them few.
        """
        looks = [self.replicates]
        while self.max_replicates and looks[-1] < self.max_replicates:
            looks.append(min(2 * looks[-1], self.max_replicates))
        return tuple(looks)

    @property
    def may_grow(self) -> bool:
        return len(self.looks) > 1

    def replicates_of(self, label: str) -> int:
        return dict(self.grown).get(label, self.replicates)

    def with_min_replicates(self, counts: Mapping[str, int]) -> Self:
        """The study with at least so many replicates of each dataset."""
        more = {label: n for label, n in counts.items() if n > self.replicates_of(label)}
        grown = tuple(sorted((dict(self.grown) | more).items()))
        return replace(self, grown=grown) if more else self

    @cached_property
    def data(self) -> tuple[DataSpec, ...]:
        specs = {spec for design in self.designs for spec in design.data}
        return tuple(sorted(specs, key=lambda spec: spec.label))

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(sorted({width for design in self.designs for width in design.widths} - {0}))

    @cached_property
    def depths(self) -> tuple[int, ...]:
        return tuple(sorted({depth for design in self.designs for depth in design.depths} - {0}))

    @cached_property
    def variants(self) -> tuple[Variant, ...]:
        return tuple(variant for design in self.designs for variant in design.variants)

    @property
    def network_variants(self) -> list[Variant]:
        return [variant for variant in self.variants if variant.has_architecture]

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variant.method for variant in self.variants))

    @property
    def has_chains(self) -> bool:
        return any(variant.temperature is not None for variant in self.variants)

    @property
    def architectures(self) -> list[Architecture]:
        return [each for each in self.places if each != NO_ARCHITECTURE]

    @property
    def places(self) -> list[Architecture]:
        """The architectures, and the place of any methods that have none."""
        return sorted({each for design in self.designs for each in design.architectures})

    def architectures_of(self, method: str) -> list[Architecture]:
        designs = [d for d in self.designs if any(v.method == method for v in d.variants)]
        return sorted({each for design in designs for each in design.architectures})

    def variants_of(self, method: str) -> list[Variant]:
        return [variant for variant in self.variants if variant.method == method]

    @cached_property
    def datasets(self) -> tuple[Replicate, ...]:
        return tuple(replicate for each in self._replicates.values() for replicate in each)

    @cached_property
    def _replicates(self) -> dict[DataSpec, list[Replicate]]:
        return {
            spec: [Replicate(spec, i, self.seed) for i in range(self.replicates_of(spec.label))]
            for spec in self.data
        }

    @cached_property
    def inputs(self) -> dict[DataSpec, int]:
        return {spec: spec.inputs(self.seed) for spec in self.data}

    @property
    def fits(self) -> int:
        return self.fits_on(None)

    def fits_on(self, datasets: Selection) -> int:
        return sum(
            design.fits_per_replicate * self.replicates_of(spec.label)
            for design in self.designs
            for spec in design.data
            if datasets is None or spec.label in datasets
        )

    def cells(
        self, method: str, architecture: Architecture, datasets: Selection = None
    ) -> list[Cell]:
        return [
            cell
            for design in self.designs
            for cell in self.cells_in(design, method, architecture)
            if datasets is None or cell.replicate.spec.label in datasets
        ]

    def cells_in(self, design: Design, method: str, architecture: Architecture) -> list[Cell]:
        if architecture.width not in design.widths or architecture.depth not in design.depths:
            return []
        specs = set(design.data)
        replicates = [r for spec in self.data if spec in specs for r in self._replicates[spec]]
        return [
            Cell(variant, architecture, replicate)
            for variant in design.variants
            if variant.method == method
            for replicate in replicates
        ]

    def network(self, cell: Cell) -> Network:
        architecture, spec = cell.architecture, cell.replicate.spec
        network = cell.variant.training.network(
            architecture.width, architecture.depth, self.inputs[spec], spec.classes
        )
        module = cell.variant.module
        return ModuleNetwork(*astuple(network), function=module) if module else network

    def cost(self, cell: Cell) -> Cost:
        variant, rows = cell.variant, cell.replicate.spec.train_size
        return method_named(variant.method, variant.config).cost(
            self.network(cell), variant.training, variant.config, rows
        )
