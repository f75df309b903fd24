"""Where results go, and what computes them."""

import dagster as dg
from pydantic import Field

from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import register
from bdl_assets.study.model import Study
from bdl_assets.work.runner import Runner


class Warehouse(dg.ConfigurableResource):
    """The folder of shards, database and reports."""

    folder: str | None = Field(
        default=None, description="Default: BDL_WAREHOUSE, else ./warehouse."
    )

    def open(self, study: Study) -> Layout:
        """Makes this definition of the study the warehouse's latest."""
        layout = Layout.at(self.folder)
        register(layout, study)
        return layout


class Compute(dg.ConfigurableResource):
    """The engine and device that train and predict."""

    engine: str = Field(default="auto", description="auto, fused or torch.")
    device: str = Field(default="auto", description="auto, cpu or cuda.")

    def runner(self) -> Runner:
        return Runner(self.engine, self.device)
