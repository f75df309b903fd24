"""All the definitions of some studies."""

from collections.abc import Iterable

import dagster as dg

from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.jobs import JOBS
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.schedules import nightly_replicates, weekly_reproduction
from bdl_assets.defs.sensors import refresh_sensor, table_changed
from bdl_assets.study.definition import Study


def build_definitions(studies: Iterable[Study], compute: Compute | None = None) -> dg.Definitions:
    """Reads no warehouse."""
    assets = {study.name: study_assets(study) for study in studies}
    return dg.Definitions(
        assets=[asset for own in assets.values() for asset in own],
        jobs=JOBS,
        schedules=[nightly_replicates, weekly_reproduction],
        sensors=[table_changed, refresh_sensor(assets)],
        resources={"warehouse": Warehouse(), "compute": compute or Compute()},
        # A step already uses every core, and a process of its own would cost 3 s.
        executor=dg.in_process_executor,
    )
