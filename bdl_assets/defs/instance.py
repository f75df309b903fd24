"""The Dagster instance that the command line and the UI share."""

import atexit
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from bdl_assets.core.errors import InputError, needs_extra
from bdl_assets.core.files import temporary_in, write_atomically
from bdl_assets.defs.liveness import fail_dead_runs
from bdl_assets.store.layout import Layout

LOCATION = "bdl_assets.definitions"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # a run's configuration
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
            fail_dead_runs(instance, layout)
            _ = instance.run_storage, instance.schedule_storage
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
