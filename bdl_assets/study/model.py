"""A study: datasets × methods × architectures × ensemble sizes × replicates."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.identity import content_id, digest, random_key
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Cost
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Architecture, Network
from bdl_assets.study.table import TableSpec, sizes_of
from bdl_assets.tables.table import Table


@dataclass(frozen=True)
class Variant:
    """A method with one combination of the swept settings."""

    method: str
    name: str
    training: Training
    config: Any

    @cached_property
    def settings_id(self) -> str:
        return content_id(self.method, METHODS[self.method].VERSION, self.training, self.config)


@dataclass(frozen=True)
class Cell:
    """One fit that a study asks for."""

    variant: Variant
    architecture: Architecture
    replicate: Replicate

    @cached_property
    def fit_id(self) -> str:
        parts = (self.replicate.dataset_id, self.variant.settings_id, self.architecture.key)
        return digest(" ".join(parts).encode())

    @property
    def key(self) -> int:
        """Variants share a key, which pairs the comparisons between them."""
        return random_key(self.replicate.dataset_id, self.variant.method, self.architecture.key)


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    seed: int
    replicates: int
    data: tuple[DataSpec, ...]
    widths: tuple[int, ...]  # each axis ascends
    depths: tuple[int, ...]
    ensemble_sizes: tuple[int, ...]
    variants: tuple[Variant, ...]
    text: str = field(repr=False)  # the file itself
    source: str  # where it came from, for messages
    file: Path | None  # absolute; None for a preset
    model: bool = False  # whether it searches for one table's model, in place of judging claims

    @cached_property
    def definition_id(self) -> str:
        return content_id(
            self.name,
            self.title,
            [replicate.dataset_id for replicate in self.datasets],
            (self.widths, self.depths, self.ensemble_sizes),
            [(variant.name, variant.settings_id) for variant in self.variants],
            *(
                (self.model, spec.label, spec.table.description)
                for spec in self.data
                if isinstance(spec, TableSpec)
            ),
        )

    @property
    def kind(self) -> str:
        return "model" if self.model else "synthetic" if self.data[0].synthetic else "table"

    @property
    def table(self) -> Table:
        """Of a study that searches for a model."""
        [table] = (spec.table for spec in self.data if isinstance(spec, TableSpec))
        return table

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variant.method for variant in self.variants))

    @property
    def architectures(self) -> list[Architecture]:
        return [Architecture(width, depth) for width in self.widths for depth in self.depths]

    @cached_property
    def datasets(self) -> tuple[Replicate, ...]:
        numbers = range(self.replicates)
        return tuple(Replicate(spec, number, self.seed) for spec in self.data for number in numbers)

    @cached_property
    def inputs(self) -> dict[DataSpec, int]:
        return {
            spec: spec.table.x.shape[1]
            if isinstance(spec, TableSpec)
            else spec.truth(self.seed).inputs
            for spec in self.data
        }

    @cached_property
    def sizes(self) -> dict[Replicate, dict[str, int]]:
        return {replicate: sizes_of(replicate) for replicate in self.datasets}

    @property
    def fits(self) -> int:
        grid = len(self.widths) * len(self.depths)
        return len(self.data) * self.replicates * len(self.variants) * grid

    def variants_of(self, method: str) -> list[Variant]:
        return [variant for variant in self.variants if variant.method == method]

    def yardstick(self, variant: Variant) -> Variant | None:
        """HMC with the same `[training]`: the first with the same prior, or else the first."""
        alike = [hmc for hmc in self.variants_of("hmc") if hmc.training == variant.training]
        prior = getattr(variant.config, "prior_scale", None)
        return min(alike, key=lambda hmc: hmc.config.prior_scale != prior, default=None)

    def cells(self, method: str, architecture: Architecture) -> list[Cell]:
        return [
            Cell(variant, architecture, replicate)
            for variant in self.variants_of(method)
            for replicate in self.datasets
        ]

    def network(self, cell: Cell) -> Network:
        shape, inputs = cell.architecture, self.inputs[cell.replicate.spec]
        return cell.variant.training.network(shape.width, shape.depth, inputs)

    def cost(self, cell: Cell) -> Cost:
        variant, rows = cell.variant, cell.replicate.spec.train_size
        return METHODS[variant.method].cost(
            self.network(cell), variant.training, variant.config, rows
        )
