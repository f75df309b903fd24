"""The code location that Dagster loads: the presets, ./studies and every study that was run."""

import os
import warnings

import dagster as dg

from bdl_assets.defs.build import build_definitions
from bdl_assets.defs.resources import Compute
from bdl_assets.library import known_studies
from bdl_assets.store.layout import Layout

# Dagster warns of its own use of this parameter, whenever it resolves a sensor's assets.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


@dg.definitions
def defs() -> dg.Definitions:
    studies, problems = known_studies(Layout.at())
    for problem in problems:  # one wrong file must not take the other studies down
        dg.get_dagster_logger().warning(problem)
    return build_definitions(studies.values(), Compute(scheduler=os.getenv("BDL_SCHEDULER")))
