"""The Dagster instance that the command line and the UI share."""

import os
import socket
from pathlib import Path

import dagster as dg
import psutil
import yaml
from filelock import FileLock

from bdl_assets.errors import InputError
from bdl_assets.store.files import write_atomically
from bdl_assets.store.layout import Layout

_OWNER = "bdl/process"


def dagster_home(layout: Layout) -> Path:
    if given := os.getenv("DAGSTER_HOME"):
        return Path(given).expanduser().resolve()
    settings = layout.create().root / "dagster" / "dagster.yaml"
    if not settings.exists():
        write_atomically(settings, Path(__file__).with_name("dagster.yaml").read_bytes())
    return settings.parent


def open_instance(layout: Layout) -> dg.DagsterInstance:
    home = dagster_home(layout)
    with FileLock(home / "open.lock"):  # two first runs would both create the tables
        try:
            instance = dg.DagsterInstance.from_config(str(home))
        except (yaml.YAMLError, dg.DagsterInvalidConfigError) as error:
            raise InputError(f"{home / 'dagster.yaml'}: {error}") from error
        _fail_abandoned_runs(instance)
    return instance


def owner_tags() -> dict[str, str]:
    return {_OWNER: f"{socket.gethostname()} {os.getpid()}"}


def _fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """A killed `bdl run` would otherwise stay in progress, and hold the pool, for ever."""
    statuses = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses)):
        host, _, pid = run.tags.get(_OWNER, "").partition(" ")
        if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
            instance.report_run_failed(run, "Its process ended before it finished.")
