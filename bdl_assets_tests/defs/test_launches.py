"""A launch that fails is tried again, and a run that has begun is not."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import dagster as dg
import pytest
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.events import DagsterEvent
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)
from dagster._daemon.auto_run_reexecution.auto_run_reexecution import should_retry
from dagster._daemon.monitoring import run_monitoring
from dagster._daemon.run_coordinator import QueuedRunCoordinatorDaemon

from bdl_assets.defs import instance as instance_module
from bdl_assets.defs.instance import (
    LOCATION,
    dagster_home,
    open_instance,
)
from bdl_assets.defs.liveness import claim_for_life, claimed_run_id, fail_dead_runs
from bdl_assets.store.layout import Layout

Status = dg.DagsterRunStatus
SETTINGS = Path(instance_module.__file__).with_name("dagster.yaml").read_text()
RELEASED = Path(__file__).with_name("released_dagster.yaml").read_text()


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with open_instance(Layout.at(tmp_path_factory.mktemp("warehouse"))) as opened:
        yield opened


def launched(instance, status, **tags):
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    origin = RemoteJobOrigin(repository, "job")
    return instance.add_run(
        dg.DagsterRun("job", status=status, remote_job_origin=origin, tags=tags)
    )


def is_retried(instance, run):
    run = instance.get_run_by_id(run.run_id)
    assert run.is_failure
    return should_retry(run, instance)


def test_a_launch_that_times_out_is_queued_three_times_more_and_then_made_anew(
    instance, monkeypatch
):
    timeout = Mock(side_effect=DagsterUserCodeUnreachableError("The request timed out."))
    monkeypatch.setattr(instance.run_launcher, "launch_run", timeout)
    run = launched(instance, Status.NOT_STARTED)
    instance.report_dagster_event(DagsterEvent.job_enqueue(run), run.run_id)
    daemon, statuses = QueuedRunCoordinatorDaemon(interval_seconds=1), []
    for seconds in (1, 30, 62, 123, 184):  # at 30 s, the code server is still given time
        daemon._dequeue_run(instance, Mock(), run, instance.get_concurrency_config(), seconds)
        statuses.append(instance.get_run_by_id(run.run_id).status)
    assert statuses == [Status.QUEUED] * 4 + [Status.FAILURE]
    assert timeout.call_count == 4
    assert is_retried(instance, run)


def test_dagster_s_monitoring_fails_a_run_that_never_began_and_it_is_made_anew(
    instance, monkeypatch
):
    run = launched(instance, Status.NOT_STARTED)
    assert instance.run_monitoring_enabled
    monkeypatch.setattr(run_monitoring, "get_current_timestamp", lambda: time.time() + 601)
    run_monitoring.monitor_starting_run(instance, instance.get_run_record_by_id(run.run_id), Mock())
    assert is_retried(instance, run)


@pytest.mark.parametrize("status", [Status.NOT_STARTED, Status.STARTING, Status.STARTED])
def test_a_run_that_we_did_not_claim_is_never_failed(instance, tmp_path, status):
    with claimed_run_id(instance, layout := Layout.at(tmp_path)) as ours:
        run = launched(instance, status, **{"dagster/parent_run_id": ours})
    fail_dead_runs(instance, layout)
    assert instance.get_run_by_id(run.run_id).status == status
    assert not list(layout.locks.iterdir())


def test_a_run_is_failed_once_its_process_is_killed_and_not_by_a_copy(instance, tmp_path):
    layout = Layout.at(tmp_path / "warehouse")
    with pytest.raises(OSError, match="full"), claimed_run_id(instance, layout) as run_id:
        run = instance.add_run(dg.DagsterRun("job", run_id, status=Status.STARTED))
        fail_dead_runs(instance, layout)
        fail_dead_runs(instance, Layout.at(shutil.copytree(layout.root, tmp_path / "copy")))
        raise OSError("The disk is full.")
    hold = "import filelock, sys; held = filelock.FileLock(sys.argv[1]).acquire(); print(); input()"
    command = [sys.executable, "-uc", hold, layout.locks / f"{run_id}.alive"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        fail_dead_runs(instance, layout)
        assert instance.get_run_by_id(run_id).status == Status.STARTED
        process.kill()
    fail_dead_runs(instance, layout)
    assert not is_retried(instance, run)
    assert not list(layout.locks.iterdir())


@pytest.mark.parametrize(("tags", "retried"), [({}, False), ({"dagster/max_retries": "1"}, True)])
def test_a_run_that_was_killed_is_repeated_only_if_it_asks_to_be(instance, tmp_path, tags, retried):
    run = launched(instance, Status.STARTED, **tags)
    claim_for_life(instance, Layout.at(tmp_path), run)
    instance.report_run_failed(run)
    assert is_retried(instance, run) == retried


def test_retries_that_the_user_has_set_hold(tmp_path):
    settings = {"run_retries": {"enabled": True, "max_retries": 1}}
    instance = dg.DagsterInstance.ephemeral(settings=settings)
    run = launched(instance, Status.STARTED)
    claim_for_life(instance, Layout.at(tmp_path), run)
    instance.report_run_failed(run)
    assert is_retried(instance, run)


@pytest.mark.parametrize(
    ("before", "after"),
    [(RELEASED, SETTINGS), (RELEASED.replace("runs: 2", "runs: 3"),) * 2],
    ids=["unedited", "edited"],
)
def test_the_released_settings_are_renewed_unless_they_were_edited(tmp_path, before, after):
    settings = dagster_home(Layout.at(tmp_path)) / "dagster.yaml"
    settings.write_text(before)
    dagster_home(Layout.at(tmp_path))
    assert settings.read_text() == after
