"""The pool that limits how many runs train at once.

Dagster's daemon holds back the runs that it launches. A run in the process of `bdl run` does not
pass through the daemon, and so waits for its turn here.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import dagster as dg

from bdl_assets.defs.liveness import fail_dead_runs
from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.drawing import Drawings
from bdl_assets.store.layout import Layout

POOL = "gpu"

_Status = dg.DagsterRunStatus
_HOLDING = dg.RunsFilter(statuses=[_Status.STARTING, _Status.STARTED, _Status.CANCELING])
_POLL_SECONDS = 0.5
_STARTING_SECONDS = 600  # a run that takes longer to begin is left as it is, but not waited for


@dataclass(frozen=True)
class Terminal:
    """Where a run in this process shows its progress. The daemon's runs have none."""

    advance: Advance = ignore_progress
    # Is told when the run waits for the pool. None if the daemon has given it a place already.
    on_wait: Callable[[str], None] | None = None
    drawings: Drawings = field(default_factory=Drawings)

    def take_turn(self, context: dg.AssetExecutionContext, layout: Layout) -> None:
        if self.on_wait:
            wait_for_pool(context.instance, layout, context.run.run_id, self.on_wait)


def wait_for_pool(
    instance: dg.DagsterInstance, layout: Layout, run_id: str, say: Callable[[str], None]
) -> None:
    """Returns once fewer runs than the pool's limit are ahead of this one, which has started."""
    limits = {pool.name: pool.limit for pool in instance.event_log_storage.get_pool_limits()}
    limit = limits.get(POOL, instance.global_op_concurrency_default_limit)
    announced = None
    while limit and len(ahead := _runs_ahead(instance, run_id)) >= limit:
        if (first := ahead[0]).run_id != announced:
            say(f"Waiting for the run {first.job_name} ({first.run_id[:8]}) in the pool {POOL}.")
            announced = first.run_id
        time.sleep(_POLL_SECONDS)
        fail_dead_runs(instance, layout)


def _runs_ahead(instance: dg.DagsterInstance, run_id: str) -> list[dg.DagsterRun]:
    runs = [
        record.dagster_run
        for record in instance.get_run_records(_HOLDING, ascending=True)
        if record.dagster_run.status != _Status.STARTING
        or time.time() < record.update_timestamp.timestamp() + _STARTING_SECONDS
    ]
    ids = [run.run_id for run in runs]
    return [
        run
        for run in runs[: ids.index(run_id) if run_id in ids else 0]
        if run.run_op_concurrency and POOL in (run.run_op_concurrency.all_pools or ())
    ]
