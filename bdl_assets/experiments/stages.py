"""The two stages that experiments and image attacks share: measuring, then giving verdicts."""

from collections.abc import Callable
from typing import Any

from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.pipeline.stages import METRICS
from bdl_assets.store.layout import Layout

MEASUREMENTS = "measurements"

Step = Callable[[StageContext[Any]], None]
"""A step stores rows in the warehouse. It does nothing if they are stored already."""


def measurements_stage(
    description: str,
    measure: Step,
    *,
    seconds_left: Callable[[Any, Layout], float],
    preflight: Callable[[Any, Layout], None] = lambda study, layout: None,
) -> Stage:
    return Stage(
        name=MEASUREMENTS,
        description=description,
        tool="parquet",
        run=lambda context: _run(context, measure),
        after=[METRICS],
        seconds_left=seconds_left,
        preflight=preflight,
    )


def verdicts_stage(measure: Step, analyse: Step) -> Stage:
    """It first measures whatever is missing, or verdicts on too few rows would be kept as final."""
    return Stage(
        name="optimality",
        description="A verdict on each effect.",
        tool="duckdb",
        run=lambda context: _run(context, measure, analyse),
        after=[MEASUREMENTS],
    )


def _run(context: StageContext[Any], *steps: Step) -> StageResult:
    for step in steps:
        step(context)
    with context.results() as results:  # opening them publishes the new rows
        return StageResult(results.results_id)
