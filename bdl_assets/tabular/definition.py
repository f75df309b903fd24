"""A study that searches a grid of networks for the model of one table."""

from collections.abc import Iterator
from dataclasses import dataclass

from bdl_assets.core.errors import InputError
from bdl_assets.inference import methods_with
from bdl_assets.nets.likelihood import InputDependentGaussian
from bdl_assets.pipeline.effort import training_seconds
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.study.table import TableSpec
from bdl_assets.tables.table import Table

STORED_KIND = "model"


@dataclass(frozen=True, kw_only=True)
class ModelStudy(Study):
    """It has one table and one method, as `check_model_study` ensures."""

    @property
    def stored_kind(self) -> str:
        return STORED_KIND

    @property
    def identity(self) -> list[object]:
        # A sweep over the same table hashes False in the place of True.
        return [(True, self.spec.label, self.table.description)]

    @property
    def spec(self) -> TableSpec:
        [spec] = (spec for spec in self.data if isinstance(spec, TableSpec))
        return spec

    @property
    def table(self) -> Table:
        return self.spec.table

    @property
    def method(self) -> str:
        [method] = self.methods
        return method

    @property
    def search_seconds(self) -> float:
        """The estimated time to train the search. The folds' ensembles take about as long."""
        return sum(training_seconds(self, cell) for cell in self.search_cells())

    def search_cells(self) -> Iterator[Cell]:
        for architecture in self.architectures:
            yield from self.cells(self.method, architecture)


def check_model_study(study: ModelStudy) -> None:
    """Calibration needs the spread of independent members, and each member's predicted noise."""

    def needs(requirement: str) -> InputError:
        return InputError(f"{study.source}: model = true needs {requirement}.")

    if len(study.data) != 1 or not isinstance(study.data[0], TableSpec):
        raise needs("exactly one table")
    ensembles = methods_with(lambda method: method.independent_members)
    if len(study.methods) != 1 or study.method not in ensembles:
        raise needs(f"{' or '.join(ensembles)} as the only method")
    for variant in study.variants:
        if not isinstance(variant.training.likelihood(), InputDependentGaussian):
            raise needs('training.noise_model = "input_dependent"')
