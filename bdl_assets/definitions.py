"""The code location that Dagster loads: the presets, ./studies and every study that was run."""

# ruff: noqa: E402
from bdl_assets.core.collector import collect_seldom

collect_seldom()  # before the imports; only Dagster's own processes load this module

import os
import time
import warnings
from collections.abc import Iterable

import dagster as dg

from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.broken import broken_asset
from bdl_assets.defs.jobs import JOBS
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.schedules import nightly_replicates, weekly_reproduction
from bdl_assets.defs.sensors import refresh_sensor, table_changed
from bdl_assets.defs.status import correct_status
from bdl_assets.library import BrokenStudy, known_studies
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

# Dagster warns of its own use of this parameter, whenever it resolves a sensor's assets.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


@dg.definitions
def defs() -> dg.Definitions:
    layout, read_at = Layout.at(), time.time()
    studies, broken = known_studies(layout)
    for study in broken:
        dg.get_dagster_logger().warning(study.message)
    if os.getenv("DAGSTER_HOME") and layout.exists:  # so an edit shows as soon as it is loaded
        with dg.DagsterInstance.get() as instance:
            correct_status(studies.values(), layout, instance, read_at)
    compute = Compute(scheduler=os.getenv("BDL_SCHEDULER"))
    return build_definitions(studies.values(), compute, broken)


def build_definitions(
    studies: Iterable[Study], compute: Compute | None = None, broken: Iterable[BrokenStudy] = ()
) -> dg.Definitions:
    """The assets, jobs, schedules and sensors of these studies. No warehouse is read."""
    studies, assets = list(studies), _tagged(map(broken_asset, broken), "mine")
    for study in studies:
        assets += _tagged(study_assets(study), "preset" if study.source == "preset" else "mine")
    return dg.Definitions(
        assets=assets,
        jobs=JOBS,
        schedules=[nightly_replicates, weekly_reproduction],
        sensors=[table_changed, refresh_sensor(studies, assets)],
        resources={"warehouse": Warehouse(), "compute": compute or Compute()},
        # A step already uses every core, and a process of its own would cost 3 s.
        executor=dg.in_process_executor,
    )


def _tagged(assets: Iterable[dg.AssetsDefinition], tag: str) -> list[dg.AssetsDefinition]:
    """A tag sets the presets apart, since `group:quick` would not select a group presets/quick."""
    return [
        asset.map_asset_specs(lambda spec: spec.merge_attributes(tags={tag: ""}))
        for asset in assets
    ]
