"""Where results go, and what computes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import dagster as dg
import duckdb
from pydantic import Field
from sqlalchemy.exc import OperationalError

from bdl_assets.core.errors import RunError
from bdl_assets.defs.liveness import claim_for_life
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.store.activity import at_work
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_path
from bdl_assets.store.registration import register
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
        with at_work(Layout.at(self.folder).claim()):
            yield self

    def open(self, study: Study, *, replace_results: bool = True) -> tuple[Study, Layout]:
        """Gives the study at its current round, and makes that the warehouse's latest definition.

        The tables show only the latest. Without `replace_results`, an earlier one stays the latest.
        """
        layout = Layout.at(self.folder)
        if not replace_results and manifest_path(layout, study.name).exists():
            return next_round(study, layout), layout
        return register(layout, next_round(study, layout)), layout


class ClaimingWarehouse(Warehouse):
    """The folder of shards, database and reports, where `bdl ui` also marks its runs as alive."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with super().yield_for_execution(context):
            if context.instance and context.run:
                claim_for_life(context.instance, Layout.at(self.folder), context.run)
            yield self


@contextmanager
def storage_failures(layout: Layout) -> Iterator[None]:
    """Gives one error for a full disk, which files, DuckDB and SQLite each report differently."""
    try:
        yield
    except (PermissionError, NotADirectoryError):
        raise  # a wrong path
    except (OSError, duckdb.OperationalError, duckdb.FatalException, OperationalError) as error:
        cause = str(getattr(error, "orig", None) or error).splitlines()[0]
        raise RunError(
            f"Storing results in {layout.root} failed ({cause}). Is the disk full, or closed to"
            " you? Finished batches are kept; run again to resume."
        ) from error


class Compute(dg.ConfigurableResource):
    """The engine and device that train and predict, here or on a Dask cluster."""

    engine: str = Field(default="auto", description="auto, fused or torch.")
    device: str = Field(default="auto", description="auto, cpu, cuda, or a card such as cuda:1.")
    scheduler: str | None = Field(
        default=None, description="The address of a Dask scheduler. Default: this machine alone."
    )

    def runner(self) -> Runner:
        return runner_for(self.engine, self.device, self.scheduler)
