"""A study: datasets × methods × architectures × ensemble sizes × replicates.

A study of experiments is a union of such products.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bdl_assets.core.identity import content_id
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.experiments.image.study import ATTACK_VERSION, ImageAttack
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Cost
from bdl_assets.nets.architecture import Architecture, Network
from bdl_assets.study.cells import Cell, Product, Variant
from bdl_assets.study.table import TableSpec, sizes_of
from bdl_assets.tables.table import Table


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    seed: int
    replicates: int
    products: tuple[Product, ...]
    ensemble_sizes: tuple[int, ...]  # each axis ascends
    text: str = field(repr=False)  # the file itself
    source: str  # where it came from, for messages
    file: Path | None  # absolute; None for a preset
    model: bool = False  # whether it searches for one table's model, in place of judging claims
    image: ImageAttack | None = None  # in the place of any product
    max_replicates: int | None = None
    grown: tuple[tuple[str, int], ...] = ()  # the datasets that have more than `replicates`

    @cached_property
    def looks(self) -> tuple[int, ...]:
        """The counts of replicates at which verdicts are read. Doubling keeps them few."""
        looks = [self.replicates]
        while self.max_replicates and looks[-1] < self.max_replicates:
            looks.append(min(2 * looks[-1], self.max_replicates))
        return tuple(looks)

    def replicates_of(self, label: str) -> int:
        return dict(self.grown).get(label, self.replicates)

    def at_least(self, counts: Mapping[str, int]) -> Self:
        more = {label: n for label, n in counts.items() if n > self.replicates_of(label)}
        grown = tuple(sorted((dict(self.grown) | more).items()))
        return replace(self, grown=grown) if more else self

    @property
    def image_ids(self) -> list[str]:
        numbers = range(self.replicates if self.image else 0)
        return [content_id("image", ATTACK_VERSION, self.image, n, self.seed) for n in numbers]

    @cached_property
    def data(self) -> tuple[DataSpec, ...]:
        specs = {spec for product in self.products for spec in product.data}
        return tuple(sorted(specs, key=lambda spec: spec.label))

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(sorted({width for product in self.products for width in product.widths}))

    @cached_property
    def depths(self) -> tuple[int, ...]:
        return tuple(sorted({depth for product in self.products for depth in product.depths}))

    @cached_property
    def variants(self) -> tuple[Variant, ...]:
        return tuple(variant for product in self.products for variant in product.variants)

    @property
    def experiments(self) -> list[Product]:
        return [product for product in self.products if product.kind]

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
            *((e.name, e.kind, e.attacks, e.data, e.widths, e.depths) for e in self.experiments),
            *([(self.image, self.replicates, self.seed)] if self.image else []),
            *([self.looks] if self.looks[1:] else []),
        )

    @property
    def kind(self) -> str:
        if self.image or self.experiments:
            return "image" if self.image else "experiments"
        return "model" if self.model else "synthetic" if self.data[0].synthetic else "table"

    @property
    def measured(self) -> bool:
        """Whether its findings come from experiments, and not from the three claims."""
        return self.kind in ("experiments", "image")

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
        return sorted({shape for product in self.products for shape in product.architectures})

    def architectures_of(self, method: str) -> list[Architecture]:
        using = [p for p in self.products if any(v.method == method for v in p.variants)]
        return sorted({shape for product in using for shape in product.architectures})

    @cached_property
    def datasets(self) -> tuple[Replicate, ...]:
        return tuple(
            Replicate(spec, number, self.seed)
            for spec in self.data
            for number in range(self.replicates_of(spec.label))
        )

    @cached_property
    def inputs(self) -> dict[DataSpec, int]:
        return {spec: spec.inputs(self.seed) for spec in self.data}

    @cached_property
    def sizes(self) -> dict[Replicate, dict[str, int]]:
        return {replicate: sizes_of(replicate) for replicate in self.datasets}

    @property
    def fits(self) -> int:
        return sum(p.models * self.replicates_of(s.label) for p in self.products for s in p.data)

    def variants_of(self, method: str) -> list[Variant]:
        return [variant for variant in self.variants if variant.method == method]

    def yardstick(self, variant: Variant) -> Variant | None:
        """HMC with the same `[training]`: the first with the same prior, or else the first."""
        alike = [hmc for hmc in self.variants_of("hmc") if hmc.training == variant.training]
        prior = getattr(variant.config, "prior_scale", None)
        return min(alike, key=lambda hmc: hmc.config.prior_scale != prior, default=None)

    def cells(self, method: str, architecture: Architecture) -> list[Cell]:
        return [cell for p in self.products for cell in self.cells_in(p, method, architecture)]

    def cells_in(self, product: Product, method: str, architecture: Architecture) -> list[Cell]:
        if architecture.width not in product.widths or architecture.depth not in product.depths:
            return []
        specs = set(product.data)
        replicates = [replicate for replicate in self.datasets if replicate.spec in specs]
        return [
            Cell(variant, architecture, replicate)
            for variant in product.variants
            if variant.method == method
            for replicate in replicates
        ]

    def network(self, cell: Cell) -> Network:
        shape, spec = cell.architecture, cell.replicate.spec
        training = cell.variant.training
        return training.network(shape.width, shape.depth, self.inputs[spec], spec.classes)

    def cost(self, cell: Cell) -> Cost:
        variant, rows = cell.variant, cell.replicate.spec.train_size
        return METHODS[variant.method].cost(
            self.network(cell), variant.training, variant.config, rows
        )
