"""What differs between `bdl ui` and somebody else's deployment of Dagster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from bdl_assets.defs.pool import POOL
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.store.layout import Layout

# What gives a step a GPU under the Celery and Kubernetes executors.
GPU_TAGS = {
    "dagster-celery/queue": "gpu",
    "dagster-k8s/config": {"container_config": {"resources": {"limits": {"nvidia.com/gpu": "1"}}}},
}


@dataclass(frozen=True)
class Deployment:
    """The defaults are those of `bdl ui`."""

    prefix: str = ""  # of the names of jobs, ops, schedules, sensors and resources
    folder: str | None = None  # the warehouse; None leaves it to the environment
    reports_url: str | None = "/reports"  # where the folder of reports is served, if anywhere
    pool: str | None = POOL  # None within a run that holds the pool already
    training_tags: Mapping[str, Any] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return Layout.at(self.folder)

    def resources(self, warehouse: Warehouse, compute: Compute) -> dict[str, Any]:
        return {f"{self.prefix}warehouse": warehouse, f"{self.prefix}compute": compute}

    def resources_of(
        self, context: dg.AssetExecutionContext | dg.OpExecutionContext
    ) -> tuple[Warehouse, Compute]:
        resources, prefix = context.resources, self.prefix
        return getattr(resources, f"{prefix}warehouse"), getattr(resources, f"{prefix}compute")

    def step(self, *, trains: bool) -> dict[str, Any]:
        """The arguments of `multi_asset` that give a step its resources and its place."""
        return {
            "required_resource_keys": {f"{self.prefix}warehouse", f"{self.prefix}compute"},
            "pool": self.pool if trains else None,
            "op_tags": {"bdl/trains": "true", **self.training_tags} if trains else None,
        }


OWN = Deployment()
