"""The code location that Dagster loads: the presets, ./studies and every study that was run."""

import os
import warnings
from collections.abc import Iterable

import dagster as dg

from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.jobs import JOBS
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.schedules import nightly_replicates, weekly_reproduction
from bdl_assets.defs.sensors import refresh_sensor, table_changed
from bdl_assets.library import known_studies
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

# Dagster warns of its own use of this parameter, whenever it resolves a sensor's assets.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


@dg.definitions
def defs() -> dg.Definitions:
    studies, problems = known_studies(Layout.at())
    for problem in problems:  # one wrong file must not take the other studies down
        dg.get_dagster_logger().warning(problem)
    return build_definitions(studies.values(), Compute(scheduler=os.getenv("BDL_SCHEDULER")))


def build_definitions(studies: Iterable[Study], compute: Compute | None = None) -> dg.Definitions:
    """The assets, jobs, schedules and sensors of these studies. No warehouse is read."""
    assets = {study.name: study_assets(study) for study in studies}
    return dg.Definitions(
        assets=[asset for of_study in assets.values() for asset in of_study],
        jobs=JOBS,
        schedules=[nightly_replicates, weekly_reproduction],
        sensors=[table_changed, refresh_sensor(assets)],
        resources={"warehouse": Warehouse(), "compute": compute or Compute()},
        # A step already uses every core, and a process of its own would cost 3 s.
        executor=dg.in_process_executor,
    )
