"""Studies as ordinary definitions, for any deployment of Dagster."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from bdl_assets.core.errors import InputError
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.broken import broken_asset
from bdl_assets.defs.deployment import GPU_TAGS, OWN, Deployment
from bdl_assets.defs.jobs import jobs_of
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.schedules import nightly_schedule, weekly_schedule
from bdl_assets.defs.sensors import refresh_sensor, table_sensor
from bdl_assets.library import BrokenStudy, find_study
from bdl_assets.nets.choice import check_names
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import as_stored
from bdl_assets.study.definition import Study

_Path = str | os.PathLike[str]


def build_definitions(
    studies: _Path | Iterable[_Path],
    warehouse: _Path,
    *,
    reports_url: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    training_tags: Mapping[str, Any] | None = None,
) -> dg.Definitions:
    """The assets, jobs, schedules and sensors of study files or presets, to merge with your own.

    The names of jobs, schedules, sensors and resources begin with `bdl_`, and no executor is set.
    `reports_url` is where you serve `<warehouse>/reports`. With a CUDA `device`, the steps that
    train ask Celery and Kubernetes for a GPU; `training_tags` add to those tags or replace them.
    Nothing is written. Wrong input raises a ValueError.
    """
    check_names("auto", device)
    layout = Layout.at(warehouse)
    found: dict[str, Study] = {}
    for wanted in [studies] if isinstance(studies, str | os.PathLike) else studies:
        study = as_stored(layout, find_study(wanted, layout))
        if (other := found.setdefault(study.name, study)) is not study:
            raise InputError(f'{study.source}: name = "{study.name}" is taken by {other.source}.')
    if not found:
        raise InputError("studies is empty. Give at least one study file or preset.")
    gpu_tags = GPU_TAGS if device.startswith("cuda") and not scheduler else {}
    tags = {**gpu_tags, **(training_tags or {})}
    deployment = Deployment("bdl_", str(layout.root), reports_url, training_tags=tags)
    return definitions_of(found.values(), deployment, Compute(device=device, scheduler=scheduler))


def definitions_of(
    studies: Iterable[Study],
    deployment: Deployment = OWN,
    compute: Compute | None = None,
    warehouse: Warehouse | None = None,
    broken: Iterable[BrokenStudy] = (),
) -> dg.Definitions:
    studies, assets = list(studies), _tagged(map(broken_asset, broken), "mine")
    for study in studies:
        tag = "preset" if study.source == "preset" else "mine"
        assets += _tagged(study_assets(study, deployment=deployment), tag)
    jobs = jobs_of(deployment, studies)
    return dg.Definitions(
        assets=assets,
        jobs=jobs,
        schedules=[
            nightly_schedule(jobs.add_replicates, deployment),
            weekly_schedule(jobs.check_reproduction, deployment),
        ],
        sensors=[table_sensor(jobs.rerun, deployment), refresh_sensor(studies, assets, deployment)],
        resources=deployment.resources(
            warehouse or Warehouse(folder=deployment.folder), compute or Compute()
        ),
    )


def _tagged(assets: Iterable[dg.AssetsDefinition], tag: str) -> list[dg.AssetsDefinition]:
    """A tag sets the presets apart, since `group:quick` would not select a group presets/quick."""
    return [
        asset.map_asset_specs(lambda spec: spec.merge_attributes(tags={tag: ""}))
        for asset in assets
    ]
