"""The code location that Dagster loads: the presets, ./studies and every study that was run."""

# ruff: noqa: E402
from bdl_assets.core.collector import collect_seldom

collect_seldom()  # before the imports; only Dagster's own processes load this module

import os
import warnings

import dagster as dg

from bdl_assets.defs.build import definitions_of
from bdl_assets.defs.deployment import OWN
from bdl_assets.defs.resources import ClaimingWarehouse, Compute
from bdl_assets.library import known_studies

# Dagster warns of its own use of this parameter, whenever it resolves a sensor's assets.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


@dg.definitions
def defs() -> dg.Definitions:
    studies, broken = known_studies(OWN.layout)
    for study in broken:
        dg.get_dagster_logger().warning(study.message)
    compute = Compute(scheduler=os.getenv("BDL_SCHEDULER"))
    return dg.Definitions.merge(
        definitions_of(studies.values(), OWN, compute, ClaimingWarehouse(), broken),
        # A step already uses every core, and a process of its own would cost 3 s.
        dg.Definitions(executor=dg.in_process_executor),
    )
