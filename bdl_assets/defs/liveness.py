"""Failing a run of ours whose process is proved dead, since it would hold the pool for ever.

Dagster's run monitoring cannot check a run of `bdl run`, or of its default launcher. So the process
that executes one holds a lock in the warehouse, which the system releases when that process dies,
and leaves a claim beside it. A run without a claim is never touched.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import BaseFileLock, FileLock, Timeout

from bdl_assets.defs.wiping import warehouse_tags
from bdl_assets.store.layout import Layout

_MAX_RETRIES = "dagster/max_retries"
_held: list[BaseFileLock] = []  # until this process ends


@contextmanager
def claimed_run_id(instance: dg.DagsterInstance, layout: Layout) -> Iterator[str]:
    """The id for a run that this process executes within the block."""
    claim = layout.locks / f"{uuid.uuid4()}.run"
    with _lock(claim):
        claim.write_text(_place(instance, layout))
        yield claim.stem
    _remove(claim)  # not after an error, which may have kept the run's end from being recorded


def claim_for_life(instance: dg.DagsterInstance, layout: Layout, run: dg.DagsterRun) -> None:
    """For a process that was started to execute all of this run, and nothing else."""
    claim = layout.locks / f"{run.run_id}.run"
    (lock := _lock(claim)).acquire()
    _held.append(lock)
    claim.write_text(_place(instance, layout))
    _forbid_relaunch(instance, run)


def fail_dead_runs(instance: dg.DagsterInstance, layout: Layout) -> None:
    for claim in layout.locks.glob("*.run"):
        # It is alive, or another process has just dealt with it, or it is another user's.
        with suppress(Timeout, FileNotFoundError, PermissionError):
            with _lock(claim).acquire(blocking=False):
                is_here = claim.read_text() == _place(instance, layout)
                if not (is_here and (run := instance.get_run_by_id(claim.stem))):
                    continue
                if not run.is_finished:
                    _forbid_relaunch(instance, run)
                    instance.report_run_failed(run, "Its process ended before it finished.")
            _remove(claim)


def _place(instance: dg.DagsterInstance, layout: Layout) -> str:
    """A copy of a warehouse has the claims without their locks, and must not judge by them."""
    return " ".join(warehouse_tags(instance, layout).values())


def _lock(claim: Path) -> BaseFileLock:
    return FileLock(claim.with_suffix(".alive"), thread_local=False)


def _remove(claim: Path) -> None:
    for path in (claim, claim.with_suffix(".alive")):
        with suppress(OSError):  # another process may be testing it
            path.unlink()


def _forbid_relaunch(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Limits `run_retries` to launches: Dagster would also repeat a run that somebody stopped.

    Settings that retry failed steps, and a run's own count of retries, are the user's and hold.
    """
    only_launches = not instance.run_retries_retry_on_asset_or_op_failure
    if only_launches and _MAX_RETRIES not in run.tags:
        instance.add_run_tags(run.run_id, {_MAX_RETRIES: "0"})
