"""Following a table's file, and refreshing results after a backfill."""

import json
import time
from collections.abc import Sequence

import dagster as dg

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.defs.assets import would_empty_report
from bdl_assets.defs.broken import forget_mended
from bdl_assets.defs.deployment import OWN, Deployment
from bdl_assets.defs.jobs import request
from bdl_assets.defs.liveness import fail_dead_runs
from bdl_assets.defs.status import busy_studies, correct_status, unpublished_training
from bdl_assets.library import table_files
from bdl_assets.store.manifest import manifest_path, readable_manifests
from bdl_assets.study.definition import Study

_CAUSE = "bdl/cause"
_FIRST_PAUSE_SECONDS = 300
_PROMPT_RETRIES = 2  # of a refresh, which fails whenever the UI is stopped during it
_SETTLED_SECONDS = 5  # a file that changed since may still be being written


def table_sensor(job: dg.JobDefinition, deployment: Deployment) -> dg.SensorDefinition:
    @dg.sensor(name=f"{deployment.prefix}table_changed", job=job, minimum_interval_seconds=30)
    def table_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Reruns a table's study when its file changes. With the same rows, nothing trains."""
        layout, instance, requests = deployment.layout, context.instance, []
        seen = json.loads(context.cursor or "{}")
        for stored in readable_manifests(layout):
            try:
                paths = [
                    p for file in table_files(stored) for p in (file, *sorted(file.rglob("*")))
                ]
                stats = [path.stat() for path in paths]  # a table may be a folder of parts
                stamp = " ".join(f"{stat.st_size}:{stat.st_mtime_ns}" for stat in stats)
                fresh = any(abs(time.time() - stat.st_mtime) < _SETTLED_SECONDS for stat in stats)
                if fresh or not stamp:
                    continue
                name, cause = stored.name, f"{stored.name} {content_id(stamp)}"
                # Only the run reads the table: that could take longer than a sensor may.
                last_run = manifest_path(layout, name).stat().st_mtime
                touched = any(max(stat.st_mtime, stat.st_ctime) > last_run for stat in stats)
                changed, seen[name] = stamp != seen[name] if name in seen else touched, stamp
                earlier = attempts(instance, cause)
                if earlier or changed:
                    requests += next_attempt(cause, earlier, request(job, name))
            except (InputError, OSError) as error:  # its results stay as they are
                context.log.warning(f"{stored.name}: {error}")
        skip = None if requests else "No rerun is due."
        return dg.SensorResult(run_requests=requests, skip_reason=skip, cursor=json.dumps(seen))

    return table_changed


def refresh_sensor(
    studies: Sequence[Study], assets: Sequence[dg.AssetsDefinition], deployment: Deployment = OWN
) -> dg.SensorDefinition:
    names, read_at = {study.name for study in studies}, time.time()
    whole = [key for a in assets if not a.partitions_def for key in a.keys if key.path[0] in names]

    @dg.sensor(
        name=f"{deployment.prefix}refresh_results",
        asset_selection=whole,
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def refresh_results(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Once a backfill ends, brings its study's tables, figures and report up to date.

        It also has Dagster show as missing the partitions that an edit has made out of date.
        """
        instance, requests = context.instance, []
        fail_dead_runs(instance, deployment.layout)
        if deployment == OWN:  # no other shows broken studies
            forget_mended(instance, assets)
        layout, busy = deployment.layout, busy_studies(instance)
        for study in (study for study in studies if study.name not in busy):
            event = unpublished_training(study, instance)
            if event and not would_empty_report(study, layout):
                keys = [key for key in whole if key.path[0] == study.name]
                wanted = dg.RunRequest(asset_selection=keys, tags={"study": study.name})
                cause = f"{study.name} {event}"
                requests += next_attempt(cause, attempts(instance, cause), wanted, _PROMPT_RETRIES)
        correct_status(studies, layout, instance, read_at)
        skip = None if requests else "No refresh is due."
        return dg.SensorResult(run_requests=requests, skip_reason=skip)

    return refresh_results


def attempts(instance: dg.DagsterInstance, cause: str) -> list[dg.RunRecord]:
    """The runs that were requested for this cause, the latest first."""
    return list(instance.get_run_records(dg.RunsFilter(tags={_CAUSE: cause})))


def next_attempt(
    cause: str, earlier: list[dg.RunRecord], wanted: dg.RunRequest, prompt_retries: int = 0
) -> list[dg.RunRequest]:
    """A run that failed is tried again, ever more rarely, since the cluster may have been down.

    There is no attempt while one is under way, or after one has succeeded or was cancelled.
    """
    if earlier:
        pauses = len(earlier) - prompt_retries
        pause = _FIRST_PAUSE_SECONDS * 2 ** (pauses - 1) if pauses > 0 else 0
        failed = earlier[0].dagster_run.status == dg.DagsterRunStatus.FAILURE
        # PostgreSQL may stamp a record in its own time zone, but not the end of a run.
        ended = earlier[0].end_time or earlier[0].update_timestamp.timestamp()
        if not failed or time.time() < ended + pause:
            return []
    tags = {**wanted.tags, _CAUSE: cause}
    return [wanted.with_replaced_attrs(run_key=f"{cause} {len(earlier)}", tags=tags)]
