"""Materialising a whole study in this process, with a ranged run for each partitioned asset."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import duckdb
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from sqlalchemy.exc import OperationalError

from bdl_assets.core.errors import RunError
from bdl_assets.core.formatting import listed
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.instance import open_instance, owner_tags
from bdl_assets.defs.pending import pending_ranges
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.experiments.image.kind import with_image
from bdl_assets.library import find_study
from bdl_assets.pipeline.plan import make_plan
from bdl_assets.pipeline.results import open_results
from bdl_assets.store.activity import at_work, taking_turns
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import as_stored
from bdl_assets.store.shards import DamagedError
from bdl_assets.store.verify import verify_shards
from bdl_assets.study.definition import Study

WHOLE_STUDY = "bdl/study"  # the tag of a run that is one stage of a whole study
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
    scheduler: str | None = None,
) -> StudyRun:
    """Run a preset or a study file, as `bdl run` does. Stored work is not done again.

    Wrong input raises a ValueError before any work.
    """
    layout = Layout.at(warehouse)
    definition = find_study(study, layout)
    if image is not None:
        definition = with_image(definition, Path(image))
    compute = Compute(engine=engine, device=device, scheduler=scheduler)
    return materialise_study(definition, layout, compute, progress)


def materialise_study(
    definition: Study, layout: Layout, compute: Compute, progress: bool = False
) -> StudyRun:
    console = Console(stderr=True, quiet=not progress, highlight=False, markup=False)
    runner = compute.runner()
    _ = runner.workers  # a cluster that cannot be reached is reported before anything is stored
    threads = 1 if compute.scheduler else runner.threads
    if not layout.exists:  # wrong input must not leave a warehouse behind
        make_plan(definition, layout, threads)
    for stage in definition.kind.stages(definition):
        stage.preflight(definition, layout)

    def waiting() -> None:
        console.print(f"Waiting for another run of {definition.name} to end.")

    with _storage_failures(layout), taking_turns(layout, definition.name, waiting), at_work(layout):
        try:
            return _materialise(definition, layout, compute, threads, console)
        except DamagedError:
            for path, fault in verify_shards(layout).faults.items():
                console.print(f"{path} is {fault}, and will be computed again.", soft_wrap=True)
            return _materialise(definition, layout, compute, threads, console)


@contextmanager
def _storage_failures(layout: Layout) -> Iterator[None]:
    """Gives one error for a full disk, which files, DuckDB and SQLite each report differently."""
    try:
        yield
    except (PermissionError, NotADirectoryError):
        raise  # a wrong path
    except (OSError, duckdb.OperationalError, duckdb.FatalException, OperationalError) as error:
        cause = str(getattr(error, "orig", None) or error).splitlines()[0]
        raise RunError(
            f"Storing results in {layout.root} failed ({cause}). Is the disk full, or closed to"
            " you? Finished batches are kept; run again to resume."
        ) from error


def _materialise(
    definition: Study, layout: Layout, compute: Compute, threads: int, console: Console
) -> StudyRun:
    store = Warehouse(folder=str(layout.root))
    plan = make_plan(as_stored(layout, definition), layout, threads)
    definition, _ = store.open(definition)
    if plan.fits:
        console.print(f"{definition.name}: {plan.to_train:,} of {plan.fits:,} fits to train")
    bar = Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console)
    # The last part of the bar stands for publishing and drawing.
    task = bar.add_task("starting", total=plan.seconds * 1.03 + 1)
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
            tags=owner_tags() | {WHOLE_STUDY: definition.name} | tags,
        )

    with open_instance(layout) as instance, bar:
        for pending in pending_ranges(definition, plan, layout, instance):
            span = {
                "dagster/asset_partition_range_start": pending.first,
                "dagster/asset_partition_range_end": pending.last,
            }
            materialise(pending.asset.to_user_string(), [pending.asset], span)
        whole = [asset.key for asset in assets if asset.partitions_def is None]
        names = [stage.name for stage in definition.kind.stages(definition)]
        materialise(listed([*names, "figures", "report"]), whole, {})
        bar.update(task, description="done", total=1, completed=1)

    with open_results(definition, layout) as results:
        sentences = [str(paragraph) for paragraph in definition.kind.findings(results.reader)]
    report = layout.report(definition.name)
    return StudyRun(definition.name, plan.fits, plan.to_train, sentences, report)
