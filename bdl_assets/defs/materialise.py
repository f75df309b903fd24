"""Materialising a whole study in this process, with a ranged run for each partitioned asset."""

import json
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import dagster as dg
from rich.console import Console
from rich.progress import Progress, TaskID, TimeElapsedColumn

from bdl_assets.core.formatting import listed
from bdl_assets.core.ownership import Ledger
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.deployment import OWN, Deployment
from bdl_assets.defs.events import group_name
from bdl_assets.defs.grid import DATASETS
from bdl_assets.defs.instance import QUIET, open_instance
from bdl_assets.defs.liveness import claimed_run_id
from bdl_assets.defs.outcome import StudyRun, remember, table_stamps
from bdl_assets.defs.pool import POOL, Terminal, wait_for_pool
from bdl_assets.defs.resources import Compute, Warehouse, storage_failures
from bdl_assets.defs.status import WHOLE_STUDY, mark_correct, pending_ranges
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.drawing import Drawings, drawing_ahead
from bdl_assets.pipeline.plan import Plan, make_plan
from bdl_assets.pipeline.results import open_results
from bdl_assets.pipeline.rounds import train_rounds
from bdl_assets.reporting.caveats import own_code_errors
from bdl_assets.store.activity import at_work, taking_turns
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import as_stored, register
from bdl_assets.store.shards import DamagedError
from bdl_assets.store.verify import verify_shards
from bdl_assets.study.definition import Selection, Study


def materialise_study(
    study: Study,
    layout: Layout,
    compute: Compute,
    progress: bool = False,
    *,
    datasets: Selection = None,
    within: dg.DagsterInstance | None = None,
    reports_url: str | None = OWN.reports_url,
) -> StudyRun:
    """`within` is the instance of a calling run, which has its place in the pool already."""
    holds_pool = within is not None
    # Where pools count steps, the caller has the slot, and steps in the pool would wait for it.
    deployment = Deployment(reports_url=reports_url, pool=None if holds_pool else POOL)
    console = Console(stderr=True, quiet=not progress, highlight=False, markup=False)
    runner = compute.runner()
    _ = runner.workers  # a cluster that cannot be reached is reported before anything is stored
    threads = 1 if compute.scheduler else runner.threads
    if not layout.exists:  # wrong input must not leave a warehouse behind
        make_plan(study, layout, threads, datasets)
    for stage in study.kind.stages(study):
        stage.preflight(study, layout)

    with storage_failures(layout):
        layout.claim()
    Ledger(layout.report(study.name).parent).check([layout.report(study.name).name])

    @dg.op(pool=deployment.pool)
    def rounds(context: dg.OpExecutionContext) -> Any:
        def begin(number: int, current: Study) -> Advance:
            plan = make_plan(current, layout, threads, datasets)
            title = f"round {number}: {plan.to_train:,} of {plan.fits:,} fits to train"
            context.log.info(title)
            _announce(bar, task, title)
            bar.reset(task, total=plan.seconds)
            return partial(bar.advance, task)

        if not holds_pool:
            wait_for_pool(context.instance, layout, context.run.run_id, console.print)
        with _progress_bar(console, transient=True) as bar:
            task = bar.add_task("starting")
            return train_rounds(study, layout, runner, datasets, begin=begin)

    def attempt() -> StudyRun:
        current, trained = _run_op(rounds, study, layout, within) if study.rules else (study, 0)
        current = as_stored(layout, current)
        plan = make_plan(current, layout, threads, datasets)
        if plan.fits and not study.rules:
            console.print(f"{study.name}: {plan.to_train:,} of {plan.fits:,} fits to train")
        current = register(layout, current)
        tables = table_stamps(study, layout)
        # Without new results the figures are nearly always stored, and no process need start.
        has_news = plan.to_score or trained or not layout.report(study.name).exists()
        with drawing_ahead(study.kind.figures(current) if has_news else []) as drawings:
            _run_assets(
                current, layout, compute, plan, datasets, within, deployment, console, drawings
            )
        with open_results(current, layout) as results:
            answer, findings = results.summary
            errors = own_code_errors(results.reader)
            labels = results.query("SELECT dataset FROM errors WHERE study = $study")["dataset"]
        failed = sum(datasets is None or label in datasets for label in labels)
        run = StudyRun(
            study=study.name,
            fits=plan.fits,
            trained=trained + plan.to_train - failed,
            findings=list(map(str, findings)),
            report=layout.report(study.name),
            answer=answer.as_text(),
            errors=errors,
        )
        # A watched table that changed meanwhile may have rows that this run has not seen.
        if datasets is None and not errors and tables == table_stamps(study, layout):
            remember(run, study, layout)
        return run

    waiting = partial(console.print, f"Waiting for another run of {study.name} to end.")
    # A run in the pool must not wait for the turn, whose holder may be waiting for the pool.
    turn = nullcontext() if holds_pool else taking_turns(layout, study.name, waiting)
    with storage_failures(layout), turn, at_work(layout):
        try:
            return attempt()
        except DamagedError:
            for path, fault in verify_shards(layout).faults.items():
                console.print(f"{path} is {fault}, and will be computed again.", soft_wrap=True)
            return attempt()


def _progress_bar(console: Console, *, transient: bool = False) -> Progress:
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    is_unseen = transient and not console.is_terminal  # it would leave only an empty line
    return Progress(*columns, console=console, transient=transient, disable=is_unseen)


def _announce(bar: Progress, task: TaskID, label: str) -> None:
    bar.update(task, description=label)
    if not bar.console.is_terminal:  # where the bar is drawn only at the end, if at all
        bar.console.print(label)


def _instance(
    layout: Layout, within: dg.DagsterInstance | None
) -> AbstractContextManager[dg.DagsterInstance]:
    return open_instance(layout) if within is None else nullcontext(within)


def _run_op(
    op: dg.OpDefinition, study: Study, layout: Layout, within: dg.DagsterInstance | None
) -> Any:
    """Its result, from a run of its own, which other runs in the pool can wait for."""
    graph = dg.GraphDefinition(f"{group_name(study)}__{op.name}", node_defs=[op])
    job = graph.to_job(tags={WHOLE_STUDY: study.name})
    with _instance(layout, within) as instance, claimed_run_id(instance, layout) as run_id:
        return job.execute_in_process(QUIET, instance, run_id=run_id).output_for_node(op.name)


def _run_assets(
    study: Study,
    layout: Layout,
    compute: Compute,
    plan: Plan,
    datasets: Selection,
    within: dg.DagsterInstance | None,
    deployment: Deployment,
    console: Console,
    drawings: Drawings,
) -> None:
    bar, holds_pool = _progress_bar(console), within is not None
    # The last part of the bar stands for publishing and drawing.
    task = bar.add_task("starting", total=plan.seconds * 1.03 + 1)
    terminal = Terminal(partial(bar.advance, task), None if holds_pool else console.print, drawings)
    assets = study_assets(study, terminal, deployment)
    resources = {"warehouse": Warehouse(folder=str(layout.root)), "compute": compute}
    tags = {WHOLE_STUDY: study.name}
    if datasets is not None:
        tags[DATASETS] = json.dumps(sorted(datasets))

    def materialise(stage: str, label: str, keys: list[dg.AssetKey], span: dict[str, str]) -> None:
        _announce(bar, task, label)
        job = dg.define_asset_job(f"{group_name(study)}__{stage}", keys)
        definitions = dg.Definitions(assets=assets, jobs=[job], resources=resources)
        with claimed_run_id(instance, layout) as run_id:
            definitions.resolve_job_def(job.name).execute_in_process(
                run_config=QUIET, instance=instance, tags=tags | span, run_id=run_id
            )

    with _instance(layout, within) as instance, bar:
        for pending in pending_ranges(study, layout, instance, datasets):
            span = {
                "dagster/asset_partition_range_start": pending.first,
                "dagster/asset_partition_range_end": pending.last,
            }
            stage = "__".join(pending.asset.path[1:])
            materialise(stage, pending.asset.to_user_string(), [pending.asset], span)
        names = [stage.name for stage in study.kind.stages(study)]
        whole = [asset.key for asset in assets if asset.partitions_def is None]
        materialise("results", listed([*names, "figures", "report"]), whole, {})
        if datasets is None:
            mark_correct(study, layout, instance)
        bar.update(task, description="done", total=1, completed=1)
