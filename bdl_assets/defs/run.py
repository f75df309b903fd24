"""Materialising a whole study in this process, with a ranged run for each partitioned asset."""

import os
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from bdl_assets.defs.build import study_assets
from bdl_assets.defs.instance import open_instance, owner_tags
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.stages import stages
from bdl_assets.nets.choice import check_choice
from bdl_assets.pipeline.figures import report_path
from bdl_assets.pipeline.images import check_image
from bdl_assets.pipeline.plan import make_plan
from bdl_assets.pipeline.results import open_results
from bdl_assets.pipeline.studies import find_study
from bdl_assets.reports.findings import findings
from bdl_assets.store.layout import Layout
from bdl_assets.study.library import with_image
from bdl_assets.study.model import Study

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class StudyRun:
    study: str
    fits: int
    trained: int  # the fits that were not yet stored
    findings: list[str]
    report: Path


def run_study(
    study: str | os.PathLike[str] = "quick",
    warehouse: str | os.PathLike[str] | None = None,
    *,
    engine: str = "auto",
    device: str = "auto",
    progress: bool = False,
    image: str | os.PathLike[str] | None = None,
) -> StudyRun:
    """Run a preset or a study file, as `bdl run` does. Stored work is not done again.

    Wrong input raises a ValueError before any work.
    """
    layout = Layout.at(warehouse)
    definition = find_study(study, layout)
    if image is not None:
        definition = with_image(definition, Path(image))
    return materialise_study(definition, layout, engine, device, progress)


def materialise_study(
    definition: Study, layout: Layout, engine: str, device: str, progress: bool
) -> StudyRun:
    check_choice(engine, device)
    store, compute = Warehouse(folder=str(layout.root)), Compute(engine=engine, device=device)
    plan = make_plan(definition, layout, compute.runner().threads)
    check_image(definition, layout)
    store.open(definition)

    console = Console(stderr=True, quiet=not progress, highlight=False)
    if plan.fits:
        console.print(f"{definition.name}: {plan.to_train:,} of {plan.fits:,} fits to train")
    bar = Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console)
    # The last part of the bar stands for publishing and drawing.
    task = bar.add_task("starting", total=plan.seconds * (2 if definition.model else 1.03) + 1)
    assets = study_assets(definition, lambda seconds: bar.advance(task, seconds))

    def materialise(label: str, selection: list[dg.AssetKey], tags: dict[str, str]) -> None:
        bar.update(task, description=label)
        if not console.is_terminal:  # where the bar is drawn only at the end
            console.print(label)
        dg.materialize(
            assets,
            selection=selection,
            instance=instance,
            resources={"warehouse": store, "compute": compute},
            run_config=_QUIET,
            tags=owner_tags() | tags,
        )

    with open_instance(layout) as instance, bar:
        for stage in stages(definition, plan, layout, instance):
            span = {
                "dagster/asset_partition_range_start": stage.first,
                "dagster/asset_partition_range_end": stage.last,
            }
            materialise(stage.asset.to_user_string(), [stage.asset], span)
        whole = [asset.key for asset in assets if asset.partitions_def is None]
        materialise(
            f"metrics, {'model' if definition.model else 'verdicts'}, figures and report", whole, {}
        )
        bar.update(task, description="done", total=1, completed=1)

    with open_results(definition, layout) as results:
        sentences = findings(results.connection, definition.name)
    report = report_path(layout, definition)
    return StudyRun(definition.name, plan.fits, plan.to_train, sentences, report)
