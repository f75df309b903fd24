"""A study's assets: the partitioned ones, and one for each of its stages."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from bdl_assets.defs.events import (
    asset_key,
    check_result,
    check_specs,
    group_name,
    metadata_of,
    op_name,
)
from bdl_assets.defs.grid import datasets_asset, ensembles_asset, networks_asset
from bdl_assets.defs.pool import POOL, Terminal
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.kinds import KINDS
from bdl_assets.pipeline.score import any_scored
from bdl_assets.pipeline.stage import Stage, StageContext
from bdl_assets.pipeline.stages import all_stages
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of, manifest_path
from bdl_assets.store.registration import as_stored
from bdl_assets.study.definition import Study


def study_assets(study: Study, terminal: Terminal | None = None) -> list[dg.AssetsDefinition]:
    terminal = terminal or Terminal()
    # After an edit Dagster shows the stages as out of date. Added replicates are no edit.
    version = replace(study, grown=()).definition_id
    return [
        *([datasets_asset(study)] if study.data else []),
        *(networks_asset(study, method, terminal) for method in study.methods),
        *(ensembles_asset(study, method, terminal) for method in study.methods),
        *(stage_asset(study, stage, version, terminal) for stage in all_stages(study, KINDS)),
    ]


def stage_asset(
    study: Study, stage: Stage, version: str, terminal: Terminal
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
        pool=POOL if stage.trains else None,
    )
    def asset(
        context: dg.AssetExecutionContext, warehouse: Warehouse, compute: Compute
    ) -> Iterator[Any]:
        if stage.trains:
            terminal.take_turn(context)
        _refuse_to_empty_results(study, Layout.at(warehouse.folder))
        registered, layout = warehouse.open(study)
        result = stage.run(StageContext(registered, layout, compute.runner, terminal.advance))
        yield dg.MaterializeResult(
            metadata=metadata_of({**result.metadata, "content_id": result.results_id}),
            data_version=dg.DataVersion(result.results_id),
        )
        yield from map(check_result, result.checks)

    return asset


def _refuse_to_empty_results(study: Study, layout: Layout) -> None:
    """After an edit that changes every fit, a stage would replace the results by empty ones."""
    if not (study.methods and manifest_path(layout, study.name).exists()):
        return
    current = as_stored(layout, study)
    edited = manifest_of(layout, study.name).definition_id != current.definition_id
    if edited and not any_scored(current, layout):
        raise dg.Failure(
            f"{study.name} has changed, and nothing is scored for it as it is now. Materialise its"
            f" ensembles first, or run `bdl run {study.name}`. The tables and the report of its"
            " earlier definition are kept.",
            allow_retries=False,
        )
