"""The jobs behind the schedules and the table sensor. Each takes a study's name.

They find the study as they run, so they serve one that was added after the UI started.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from pydantic import Field

from bdl_assets.defs.deployment import OWN, Deployment
from bdl_assets.defs.materialise import materialise_study
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.status import WHOLE_STUDY
from bdl_assets.library import as_last_run, user_study, warehouse_study, with_raised_cap
from bdl_assets.pipeline.growth import at_next_look, is_due
from bdl_assets.pipeline.reproduction import reproduce
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.store.failures import recording_failure
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of
from bdl_assets.study.definition import Selection, Study
from bdl_assets.study.selection import select_datasets


class StudyConfig(dg.Config):
    study: str = Field(description="A study's name, as `bdl studies` lists it.")


class SampleConfig(StudyConfig):
    fits: int = Field(default=12, ge=1, description="How many to train again.")


class RerunConfig(StudyConfig):
    datasets: list[str] = Field(
        default=[],
        description="Train only on these. Each is a label, a pattern such as poly02-*, or parts of"
        " a label, such as gaussian or poly02-10db. Default: all.",
    )


def _run(
    context: dg.OpExecutionContext,
    study: Study,
    layout: Layout,
    compute: Compute,
    why_idle: str,
    reports_url: str | None,
    datasets: Selection = None,
) -> None:
    context.instance.add_run_tags(context.run_id, {WHOLE_STUDY: study.name})
    with recording_failure(layout, study.name):
        run = materialise_study(
            study,
            layout,
            compute,
            datasets=datasets,
            within=context.instance,
            reports_url=reports_url,
        )
    outcome = f"Trained {run.trained:,} of {run.fits:,} fits." if run.trained else why_idle
    context.log.info(f"{run.study}: {outcome}\n\n{run.answer}\n\n{run.report}")
    context.instance.add_run_tags(context.run_id, {"outcome": outcome})  # the list of runs shows it


def rerun(
    context: dg.OpExecutionContext,
    config: RerunConfig,
    warehouse: Warehouse,
    compute: Compute,
    files: Mapping[str, Path],
    reports_url: str | None,
) -> None:
    """Does what `bdl run` does, for all of a study's datasets or for some."""
    layout = Layout.at(warehouse.folder)
    with recording_failure(layout, config.study):
        file = files.get(config.study)
        study = user_study(file, layout) if file else warehouse_study(config.study, layout)
    why_idle = "Nothing to train: every fit that was asked for is stored."
    _run(
        context,
        study,
        layout,
        compute,
        why_idle if study.methods else "Brought up to date.",
        reports_url,
        select_datasets(study, config.datasets),
    )


def add_replicates(
    context: dg.OpExecutionContext,
    config: StudyConfig,
    warehouse: Warehouse,
    compute: Compute,
    reports_url: str | None,
) -> None:
    """Takes a study's next look, or finishes its current one."""
    layout = Layout.at(warehouse.folder)
    study = as_last_run(config.study, layout)
    if raised := with_raised_cap(study, layout):  # the cap sets the bounds, so it is judged anew
        study = raised
        _run(context, study, layout, compute, "Judged under the new max_replicates.", reports_url)
    growing = replace(study, rules=(*study.rules, at_next_look))
    if not study.may_grow:
        why_idle = (
            "No replicates added: as it was last run, the study had no max_replicates above its"
            " replicates. If its file has other edits too, run rerun_job first."
        )
    elif next_round(growing, layout) != next_round(study, layout):
        why_idle = "Replicates added, whose fits another study had stored already."
    elif is_due(manifest_of(layout, study.name), study.kind, layout):
        why_idle = "No replicates added: the current ones had to be judged first."
    else:
        why_idle = "No replicates added: every verdict is settled, or at max_replicates."
    _run(context, growing, layout, compute, why_idle, reports_url)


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


class Jobs(NamedTuple):
    rerun: dg.JobDefinition
    add_replicates: dg.JobDefinition
    check_reproduction: dg.JobDefinition


def jobs_of(deployment: Deployment, studies: Iterable[Study] = ()) -> Jobs:
    def job_of(
        function: Callable[..., None], schema: type[StudyConfig], **more: Any
    ) -> dg.JobDefinition:
        name, step = deployment.prefix + function.__name__, deployment.step(trains=True)

        @dg.op(name=name, description=function.__doc__, tags=step.pop("op_tags"), **step)
        def op(context: dg.OpExecutionContext, config: schema) -> None:  # type: ignore[valid-type]
            function(context, config, *deployment.resources_of(context), **more)

        @dg.job(name=f"{name}_job", description=function.__doc__)
        def job() -> None:
            op()

        return job

    # `bdl ui` finds its studies by name. Elsewhere, their files may lie anywhere.
    files = {study.name: study.file for study in studies if study.file and deployment != OWN}
    return Jobs(
        job_of(rerun, RerunConfig, files=files, reports_url=deployment.reports_url),
        job_of(add_replicates, StudyConfig, reports_url=deployment.reports_url),
        job_of(check_reproduction, SampleConfig),
    )


def request(job: dg.JobDefinition, study: str) -> dg.RunRequest:
    [op] = job.nodes
    config = {"ops": {op.name: {"config": {"study": study}}}}
    return dg.RunRequest(run_key=study, run_config=config, tags={"study": study})
