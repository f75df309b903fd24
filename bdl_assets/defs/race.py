"""The rounds of a race, as a run of their own that takes its turn in the pool."""

from functools import partial

import dagster as dg
from rich.progress import Progress

from bdl_assets.defs.events import group_name
from bdl_assets.defs.instance import QUIET, open_instance, owner_tags
from bdl_assets.defs.pool import POOL, wait_for_pool
from bdl_assets.defs.status import WHOLE_STUDY
from bdl_assets.pipeline.batches import Advance
from bdl_assets.store.layout import Layout
from bdl_assets.sweeps.race import run_race
from bdl_assets.sweeps.study import Sweep
from bdl_assets.work.runner import Runner


def race_in_pool(study: Sweep, layout: Layout, runner: Runner, bar: Progress) -> tuple[Sweep, int]:
    """As `run_race`. The assets then record what it has stored."""
    outcomes = []

    @dg.op(pool=POOL)
    def race(context: dg.OpExecutionContext) -> None:
        def begin(title: str, seconds: float) -> Advance:
            context.log.info(title)
            for earlier in bar.task_ids:
                bar.remove_task(earlier)
            if not bar.console.is_terminal:  # where no bar is drawn
                bar.console.print(title)
            return partial(bar.advance, bar.add_task(title, total=seconds))

        wait_for_pool(context.instance, context.run.run_id, bar.console.print)
        outcomes.append(run_race(study, layout, runner, begin))

    @dg.job(name=f"{group_name(study)}__race")
    def job() -> None:
        race()

    with open_instance(layout) as instance, bar:
        tags = owner_tags() | {WHOLE_STUDY: study.name}
        job.execute_in_process(run_config=QUIET, instance=instance, tags=tags)
    return outcomes[0]
