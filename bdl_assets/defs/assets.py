"""A study's assets: the partitioned ones, and one for each of its stages."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from bdl_assets.defs.deployment import OWN, Deployment
from bdl_assets.defs.events import (
    asset_key,
    check_result,
    check_specs,
    group_name,
    metadata_of,
    op_name,
)
from bdl_assets.defs.grid import datasets_asset, ensembles_asset, networks_asset
from bdl_assets.defs.pool import Terminal
from bdl_assets.defs.status import WHOLE_STUDY
from bdl_assets.kinds import KINDS
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.pipeline.score import any_dataset_complete, any_scored
from bdl_assets.pipeline.stage import Link, MetadataValue, Stage, StageContext
from bdl_assets.pipeline.stages import all_stages, stages_before
from bdl_assets.store.failures import recording_failure
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of, manifest_path
from bdl_assets.store.shards import DamagedError
from bdl_assets.study.definition import Study


def study_assets(
    study: Study, terminal: Terminal | None = None, deployment: Deployment = OWN
) -> list[dg.AssetsDefinition]:
    terminal = terminal or Terminal()
    version = study.as_written.definition_id  # after an edit, Dagster shows the stages as old
    return [
        *([datasets_asset(study, deployment)] if study.data else []),
        *(networks_asset(study, method, terminal, deployment) for method in study.methods),
        *(ensembles_asset(study, method, terminal, deployment) for method in study.methods),
        *(
            stage_asset(study, stage, version, terminal, deployment)
            for stage in all_stages(study, KINDS)
        ),
    ]


def stage_asset(
    study: Study, stage: Stage, version: str, terminal: Terminal, deployment: Deployment
) -> dg.AssetsDefinition:
    path = stage.name.split("/")
    key = asset_key(study, *path)
    spec = dg.AssetSpec(
        key,
        description=stage.description,
        deps=[asset_key(study, *name.split("/")) for name in stage.after],
        group_name=group_name(study),
        kinds={stage.tool},
        code_version=version,
    )

    @dg.multi_asset(
        name=op_name(study, *path),
        specs=[spec],
        check_specs=check_specs(key, stage.checks),
        **deployment.step(trains=stage.trains),
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        warehouse, compute = deployment.resources_of(context)
        if stage.trains:
            terminal.take_turn(context, Layout.at(warehouse.folder))
        if would_empty_report(study, Layout.at(warehouse.folder)):
            raise dg.Failure(
                f"Too little is scored for {study.name} as it is now, so its report is kept."
                f" Materialise its ensembles first, or use `bdl run {study.name}`.",
                allow_retries=False,
            )
        earlier = _left_out(context, study, stage, Layout.at(warehouse.folder))
        registered, layout = warehouse.open(study)
        with recording_failure(layout, study.name):
            work = StageContext(
                registered, layout, compute.runner, terminal.advance, terminal.drawings
            )
            for each in earlier:
                each.run(work)
            result = stage.run(work)
        metadata = {
            name: _served(value, layout, deployment) for name, value in result.metadata.items()
        }
        yield dg.MaterializeResult(
            metadata=metadata_of({**metadata, "content_id": result.results_id}),
            data_version=dg.DataVersion(result.results_id),
        )
        yield from map(check_result, result.checks)

    return asset


def _served(value: MetadataValue, layout: Layout, deployment: Deployment) -> MetadataValue:
    """A link to a report, at the deployment's address for reports or else as a file."""
    if not isinstance(value, Link):
        return value
    page = value.url.removeprefix("/reports/")
    if deployment.reports_url is None:
        return layout.reports / page
    return Link(f"{deployment.reports_url.rstrip('/')}/{page}")


def _left_out(
    context: dg.AssetExecutionContext, study: Study, stage: Stage, layout: Layout
) -> list[Stage]:
    """The stages that this one needs and its run has not made. They reuse whatever is stored."""
    if WHOLE_STUDY in context.run.tags:
        return []
    left_out = []
    for each in stages_before(stage, all_stages(study, KINDS)):
        key = asset_key(study, *each.name.split("/"))
        latest = context.instance.get_latest_materialization_event(key)
        if latest and latest.run_id == context.run.run_id:
            continue
        if (
            each.trains
            and not stage.trains
            and each.seconds_left(next_round(study, layout), layout)
        ):
            raise dg.Failure(  # this step has no place in the pool
                f"{key.to_user_string()} has yet to be trained. Materialise it first.",
                allow_retries=False,
            )
        left_out.append(each)
    return left_out


def would_empty_report(study: Study, layout: Layout) -> bool:
    """Whether a report exists, and too little is scored to replace it.

    That is nothing at all, or no whole dataset after an edit for which nothing has been run.
    """
    if not (study.methods and layout.report(study.name).exists()):
        return False
    try:
        current = next_round(study, layout)
        is_edited = (
            manifest_path(layout, study.name).exists()
            and manifest_of(layout, study.name).definition_id != current.definition_id
        )
        return not (any_dataset_complete if is_edited else any_scored)(current, layout)
    except DamagedError:
        return False  # the stage that meets the shard names it
