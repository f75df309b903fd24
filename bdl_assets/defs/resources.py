"""Where results go, and what computes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import dagster as dg
from pydantic import Field

from bdl_assets.defs.instance import claim
from bdl_assets.store.activity import at_work
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_path
from bdl_assets.store.registration import as_stored, register
from bdl_assets.study.definition import Study
from bdl_assets.work.cluster import runner_for
from bdl_assets.work.runner import Runner


class Warehouse(dg.ConfigurableResource):
    """The folder of shards, database and reports."""

    folder: str | None = Field(
        default=None, description="Default: BDL_WAREHOUSE, else ./warehouse."
    )

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        if context.instance and context.run:
            claim(context.instance, context.run)
        with at_work(Layout.at(self.folder).claim()):
            yield self

    def open(self, study: Study, *, replace_results: bool = True) -> tuple[Study, Layout]:
        """Makes this definition the warehouse's latest, and gives it any added replicates.

        The tables show only the latest. Without `replace_results`, an earlier one stays the latest.
        """
        layout = Layout.at(self.folder)
        if not replace_results and manifest_path(layout, study.name).exists():
            return as_stored(layout, study), layout
        return register(layout, study), layout


class Compute(dg.ConfigurableResource):
    """The engine and device that train and predict, here or on a Dask cluster."""

    engine: str = Field(default="auto", description="auto, fused or torch.")
    device: str = Field(default="auto", description="auto, cpu, cuda, or a card such as cuda:1.")
    scheduler: str | None = Field(
        default=None, description="The address of a Dask scheduler. Default: this machine alone."
    )

    def runner(self) -> Runner:
        return runner_for(self.engine, self.device, self.scheduler)
