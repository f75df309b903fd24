"""A study's assets: the partitioned ones, and one for each of its stages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from bdl_assets.defs.events import asset_key, check_result, check_specs, group_name, op_name
from bdl_assets.defs.grid import datasets_asset, ensembles_asset, networks_asset
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.kinds import KINDS
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.stage import Markdown, Stage, StageContext
from bdl_assets.pipeline.stages import all_stages
from bdl_assets.study.definition import Study


def study_assets(study: Study, advance: Advance = ignore_progress) -> list[dg.AssetsDefinition]:
    return [
        *([datasets_asset(study)] if study.data else []),
        *(networks_asset(study, method, advance) for method in study.methods),
        *(ensembles_asset(study, method, advance) for method in study.methods),
        *(stage_asset(study, stage, advance) for stage in all_stages(study, KINDS)),
    ]


def stage_asset(study: Study, stage: Stage, advance: Advance) -> dg.AssetsDefinition:
    path = stage.name.split("/")
    key = asset_key(study, *path)
    spec = dg.AssetSpec(
        key,
        description=stage.description,
        deps=[asset_key(study, *name.split("/")) for name in stage.after],
        group_name=group_name(study),
        kinds={stage.tool},
    )

    @dg.multi_asset(
        name=op_name(study, *path), specs=[spec], check_specs=check_specs(key, stage.checks)
    )
    def asset(warehouse: Warehouse, compute: Compute) -> Iterator[Any]:
        registered, layout = warehouse.open(study)
        result = stage.run(StageContext(registered, layout, compute.runner, advance))
        metadata = {name: _metadata(value) for name, value in result.metadata.items()}
        yield dg.MaterializeResult(
            metadata={"content_id": result.results_id, **metadata},
            data_version=dg.DataVersion(result.results_id),
        )
        yield from map(check_result, result.checks)

    return asset


def _metadata(value: int | float | str | Path | Markdown) -> Any:
    if isinstance(value, Markdown):
        return dg.MetadataValue.md(value.text)
    return dg.MetadataValue.path(value) if isinstance(value, Path) else value
