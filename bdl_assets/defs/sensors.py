"""Following a table's file, and refreshing results after a backfill."""

import json
import time
from collections.abc import Mapping, Sequence
from itertools import chain

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.defs.instance import IN_PROGRESS, fail_abandoned_runs
from bdl_assets.defs.jobs import RERUN, request
from bdl_assets.defs.run import WHOLE_STUDY
from bdl_assets.library import table_files, warehouse_study
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import readable_manifests

_CAUSE = "bdl/cause"
_FIRST_PAUSE_SECONDS = 300
_SETTLED_SECONDS = 5  # a file that changed since may still be being written


@dg.sensor(job=RERUN, minimum_interval_seconds=30)
def table_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Reruns a table's study when the rows of its file change."""
    layout, instance, requests = Layout.at(), context.instance, []
    seen = json.loads(context.cursor or "{}")
    for stored in readable_manifests(layout):
        try:
            stats = [file.stat() for file in table_files(stored)]
            stamp = " ".join(f"{stat.st_size}:{stat.st_mtime_ns}" for stat in stats)
            fresh = any(abs(time.time() - stat.st_mtime) < _SETTLED_SECONDS for stat in stats)
            if fresh or not stamp:
                continue
            name, cause = stored.name, f"{stored.name} {content_id(stamp)}"
            new, seen[name] = stamp != seen.get(name), stamp
            earlier = attempts(instance, cause)
            if earlier or (
                new and warehouse_study(name, layout).definition_id != stored.definition_id
            ):
                requests += next_attempt(cause, earlier, request(RERUN, name))
        except (InputError, OSError) as error:  # its results stay as they are
            context.log.warning(f"{stored.name}: {error}")
    skip = None if requests else "No rerun is due."
    return dg.SensorResult(run_requests=requests, skip_reason=skip, cursor=json.dumps(seen))


def refresh_sensor(studies: Mapping[str, Sequence[dg.AssetsDefinition]]) -> dg.SensorDefinition:
    whole = {
        name: [a.key for a in assets if not a.partitions_def] for name, assets in studies.items()
    }
    grids = {name: [a.key for a in assets if a.partitions_def] for name, assets in studies.items()}

    @dg.sensor(
        asset_selection=[key for keys in whole.values() for key in keys],
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def refresh_results(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Once a backfill ends, brings its study's tables, figures and report up to date."""
        instance, requests = context.instance, []
        fail_abandoned_runs(instance)
        busy = _busy_studies(instance)
        for name in studies.keys() - busy:
            grid = [key for key in grids[name] if key.path[-1] != "datasets"]
            latest = _latest(instance, grid)
            made = [_latest(instance, [dg.AssetKey([name, end])]) for end in ("metrics", "report")]
            if latest and any(not last or last.storage_id < latest.storage_id for last in made):
                run = instance.get_run_by_id(latest.run_id)
                if not (run and WHOLE_STUDY in run.tags):  # which refreshes them by itself
                    wanted = dg.RunRequest(asset_selection=whole[name])
                    cause = f"{name} {latest.storage_id}"
                    requests += next_attempt(cause, attempts(instance, cause), wanted)
        skip = None if requests else "No refresh is due."
        return dg.SensorResult(run_requests=requests, skip_reason=skip)

    return refresh_results


def _latest(instance: dg.DagsterInstance, keys: list[dg.AssetKey]) -> dg.EventLogRecord | None:
    records = (r for key in keys for r in instance.fetch_materializations(key, limit=1).records)
    return max(records, key=lambda record: record.storage_id, default=None)


def _busy_studies(instance: dg.DagsterInstance) -> set[str]:
    runs = instance.get_runs(dg.RunsFilter(statuses=[*IN_PROGRESS, dg.DagsterRunStatus.QUEUED]))
    backfills = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]))
    selections = [run.asset_selection for run in runs], [b.asset_selection for b in backfills]
    return {key.path[0] for keys in chain(*selections) for key in keys or ()}


def attempts(instance: dg.DagsterInstance, cause: str) -> list[dg.RunRecord]:
    """The runs that were requested for this cause, the latest first."""
    return list(instance.get_run_records(dg.RunsFilter(tags={_CAUSE: cause})))


def next_attempt(
    cause: str, earlier: list[dg.RunRecord], wanted: dg.RunRequest
) -> list[dg.RunRequest]:
    """A run that failed is tried again, ever more rarely, since the cluster may have been down.

    There is no attempt while one is under way, or after one has succeeded or was cancelled.
    """
    if earlier:
        pause = _FIRST_PAUSE_SECONDS * 2 ** (len(earlier) - 1)
        failed = earlier[0].dagster_run.status == dg.DagsterRunStatus.FAILURE
        if not failed or time.time() < earlier[0].update_timestamp.timestamp() + pause:
            return []
    tags = {**wanted.tags, _CAUSE: cause}
    return [wanted.with_replaced_attrs(run_key=f"{cause} {len(earlier)}", tags=tags)]
