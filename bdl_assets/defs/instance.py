"""The Dagster instance that the command line and the UI share."""

import atexit
import hashlib
import os
import shutil
import socket
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import dagster as dg
import psutil
from dagster._core.storage.tags import MAX_RETRIES_TAG
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from bdl_assets.core.errors import InputError, needs_extra
from bdl_assets.core.files import temporary_in, write_atomically
from bdl_assets.store.layout import Layout

_OWNER = "bdl/process"
LOCATION = "bdl_assets.definitions"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # a run's configuration
_STARTING_SECONDS = 600
_STORES = ("history", "schedules")  # the folders of Dagster's SQLite files
_MISREAD = set("[*?%")
# The SHA-256 of each dagster.yaml that an earlier release copied to warehouses.
_EARLIER_SETTINGS = {"bb3d47cc0138f63bdaab27a18e68647a126ca6f46ddc3b5de077d72278657141"}
_Status = dg.DagsterRunStatus
IN_PROGRESS = [_Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


def dagster_home(layout: Layout) -> Path:
    if configured := os.getenv("DAGSTER_HOME"):
        return _plain_path(Path(configured).expanduser().resolve())
    settings = layout.claim().root / "dagster" / "dagster.yaml"
    if not settings.is_symlink() and (not settings.exists() or _is_outdated(settings)):
        write_atomically(settings, Path(__file__).with_name("dagster.yaml").read_bytes())
    return _plain_path(settings.parent)


@cache
def _plain_path(home: Path) -> Path:
    """The folder by a name that Dagster reads rightly, which is a link if its own name is not.

    Dagster finds its settings by a glob pattern, and its databases by a URL, and escapes neither.
    """
    if _MISREAD.isdisjoint(str(home)):
        return home
    scratch = Path(tempfile.mkdtemp(prefix="bdl-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)  # it removes only the link
    with suppress(OSError):  # Windows may not allow links
        if _MISREAD.isdisjoint(str(scratch)):
            (scratch / "dagster").symlink_to(home, target_is_directory=True)
            return scratch / "dagster"
    raise InputError(
        f"Dagster cannot use {home}, as the path holds one of [ * ? %, and no link to it could be"
        " made. Set DAGSTER_HOME to a folder with a plainer name."
    )


def _is_outdated(settings: Path) -> bool:
    """Whether these are an earlier release's settings, which nobody has edited."""
    # Git on Windows may have changed the line ends.
    content = settings.read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest() in _EARLIER_SETTINGS


def open_instance(layout: Layout) -> dg.DagsterInstance:
    home = dagster_home(layout)
    with FileLock(home / ".bdl-open.lock"):  # two first runs would both create the tables
        try:
            _create_stores(home)
            instance = dg.DagsterInstance.from_config(str(home))
            fail_abandoned_runs(instance)
            _ = instance.schedule_storage
        except OperationalError as error:
            if "no such table" not in str(error):
                raise  # the disk
            raise InputError(
                f"Dagster's history in {home} is incomplete, as if its creation was cut short. Move"
                " the folders history and schedules away from there, and run again."
            ) from error
        except OSError:
            raise
        except Exception as error:  # the settings name any class, and any server
            raise InputError(f"{home / 'dagster.yaml'}: {_cause(error)}") from error
    return instance


def _create_stores(home: Path) -> None:
    """Dagster creates its tables one by one, and never finishes what a crash cut short.

    So they are made in a temporary folder, from which each store is moved into place whole.
    """
    if any(os.path.lexists(home / store) for store in _STORES):
        return
    (scratch := temporary_in(home)).mkdir()
    try:
        settings = str(home / "dagster.yaml")
        with dg.DagsterInstance.from_config(str(scratch), settings) as instance:
            _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
        for store in _STORES:
            # The settings keep it elsewhere, or another program has made it meanwhile.
            with suppress(OSError):
                (scratch / store).rename(home / store)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _cause(error: BaseException) -> str:
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    root = causes[-1]
    if isinstance(root, dg.DagsterInvalidConfigError):
        return root.errors[0].message.partition("Stack Trace")[0].strip()
    # Dagster turns the ImportError into a failed assertion, which has only its text.
    if "import module dagster_postgres" in str(root):
        return f"it {needs_extra('postgres')}"
    return str(root).partition("Stack Trace")[0].strip()


def owner_tags() -> dict[str, str]:
    return {_OWNER: f"{socket.gethostname()} {os.getpid()}"}


def claim(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Marks a run as begun, and as this process's."""
    if run.tags.get(_OWNER) != owner_tags()[_OWNER]:
        instance.add_run_tags(run.run_id, owner_tags())
    _forbid_relaunch(instance, run)


def _forbid_relaunch(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Limits `run_retries` to launches: Dagster would also repeat a run that somebody stopped.

    Settings that retry failed steps, and a run's own count of retries, are the user's and hold.
    """
    only_launches = not instance.run_retries_retry_on_asset_or_op_failure
    if only_launches and MAX_RETRIES_TAG not in run.tags:
        instance.add_run_tags(run.run_id, {MAX_RETRIES_TAG: "0"})


def fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """Marks killed runs as failed. They would otherwise hold the pool for ever."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=IN_PROGRESS)):
        run, updated = record.dagster_run, record.update_timestamp.timestamp()
        host, _, pid = run.tags.get(_OWNER, "").partition(" ")
        launched = LOCATION in str(run.remote_job_origin)
        if launched and (not host or run.status in (_Status.NOT_STARTED, _Status.STARTING)):
            # Not yet claimed: an owner that it names came with the tags of a run that it repeats.
            abandoned = time.time() > updated + _STARTING_SECONDS
            reason = f"It did not begin within {_STARTING_SECONDS // 60} minutes of its launch."
        else:
            abandoned = host == socket.gethostname() and not _is_alive(int(pid), since=updated)
            reason = "Its process ended before it finished."
        if abandoned:
            if run.status in (_Status.STARTED, _Status.CANCELING):
                _forbid_relaunch(instance, run)
            instance.report_run_failed(run, reason)


def _is_alive(pid: int, since: float) -> bool:
    """Whether the process still runs. After a restart, a younger one may have its id."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < since + 60
    except psutil.NoSuchProcess:
        return False
