"""A sensor's run is tried again if it fails, ever more rarely: the cluster may have been down."""

import time

import dagster as dg

_CAUSE = "bdl/cause"
_FIRST_PAUSE_SECONDS = 300


def attempts(instance: dg.DagsterInstance, cause: str) -> list[dg.RunRecord]:
    """The latest comes first."""
    return list(instance.get_run_records(dg.RunsFilter(tags={_CAUSE: cause})))


def next_attempt(
    cause: str, earlier: list[dg.RunRecord], wanted: dg.RunRequest
) -> list[dg.RunRequest]:
    """None while one is under way, or after one has succeeded or was cancelled."""
    if earlier:
        pause = _FIRST_PAUSE_SECONDS * 2 ** (len(earlier) - 1)
        failed = earlier[0].dagster_run.status == dg.DagsterRunStatus.FAILURE
        if not failed or time.time() < earlier[0].update_timestamp.timestamp() + pause:
            return []
    tags = {**wanted.tags, _CAUSE: cause}
    return [wanted.with_replaced_attrs(run_key=f"{cause} {len(earlier)}", tags=tags)]
