"""The jobs behind the schedules and the table sensor. Each takes a study's name.

They find the study as they run, so they serve one that was added after the UI started.
"""

from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.run import materialise_study
from bdl_assets.library import as_last_run, warehouse_study
from bdl_assets.pipeline.growth import at_next_look
from bdl_assets.pipeline.reproduction import reproduce
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study


class StudyConfig(dg.Config):
    study: str = Field(description="A study's name, as `bdl studies` lists it.")


class SampleConfig(StudyConfig):
    fits: int = Field(default=12, ge=1, description="How many to train again.")


def _run(context: dg.OpExecutionContext, study: Study, layout: Layout, compute: Compute) -> None:
    run = materialise_study(study, layout, compute)
    context.log.info(f"{run.study}: {run.fits:,} fits, {run.trained:,} trained now. {run.report}")


@dg.op(pool="gpu")
def rerun(
    context: dg.OpExecutionContext, config: StudyConfig, warehouse: Warehouse, compute: Compute
) -> None:
    """Does what `bdl run` does."""
    layout = Layout.at(warehouse.folder)
    _run(context, warehouse_study(config.study, layout), layout, compute)


@dg.op(pool="gpu")
def add_replicates(
    context: dg.OpExecutionContext, config: StudyConfig, warehouse: Warehouse, compute: Compute
) -> None:
    """Takes a study's next look, or finishes its current one."""
    layout = Layout.at(warehouse.folder)
    _run(context, at_next_look(as_last_run(config.study, layout), layout), layout, compute)


@dg.op(pool="gpu")
def check_reproduction(
    context: dg.OpExecutionContext, config: SampleConfig, warehouse: Warehouse, compute: Compute
) -> None:
    """Trains a sample of the stored fits again, stores nothing, and fails if they differ."""
    layout = Layout.at(warehouse.folder)
    study = as_last_run(config.study, layout)
    reproduction = reproduce(study, layout, compute.runner(), config.fits, str(date.today()))
    metadata: dict[str, Any] = {
        "reproduces": reproduction.holds,
        "summary": reproduction.summary,
        "fits": reproduction.changes,
    }
    context.log_event(dg.AssetObservation([study.name, "metrics"], metadata=metadata))
    if not reproduction.holds:
        raise dg.Failure(reproduction.summary, metadata, allow_retries=False)
    context.log.info(reproduction.summary)


def _job_of(op: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(name=f"{op.name}_job", description=op.description)
    def job() -> None:
        op()

    return job


RERUN, ADD_REPLICATES, REPRODUCE = JOBS = tuple(
    map(_job_of, (rerun, add_replicates, check_reproduction))
)


def request(job: dg.JobDefinition, study: str) -> dg.RunRequest:
    [op] = job.nodes
    config = {"ops": {op.name: {"config": {"study": study}}}}
    return dg.RunRequest(run_key=study, run_config=config, tags={"study": study})
