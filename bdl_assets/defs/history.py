"""Writing Dagster's history quickly, where it lies in SQLite.

For every event Dagster makes a new engine, compiles its SQL again, and flushes the file twice. For
every run it loads all its migrations twice. The methods that do so are replaced while a study runs,
which is safe since Dagster's version is pinned.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from unittest.mock import patch

import dagster as dg
from alembic.config import Config
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.sql import ALEMBIC_SCRIPTS_LOCATION
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from sqlalchemy import Connection, Engine, create_engine, event

_Connect = Callable[..., AbstractContextManager[Connection]]
_migrations: dict[str, ScriptDirectory] = {}


@contextmanager
def migrations_kept() -> Iterator[None]:
    load = ScriptDirectory.from_config

    def from_config(config: Config) -> ScriptDirectory:
        if config.get_main_option("script_location") != ALEMBIC_SCRIPTS_LOCATION:
            return load(config)  # somebody else's
        return _migrations.setdefault(ALEMBIC_SCRIPTS_LOCATION, load(config))

    with patch.object(ScriptDirectory, "from_config", from_config):
        yield


@contextmanager
def connections_kept(instance: dg.DagsterInstance) -> Iterator[None]:
    events, runs = instance.event_log_storage, instance.run_storage
    with ExitStack() as undo:
        if type(events) is SqliteEventLogStorage:
            undo.enter_context(_replaced(events, "_connect", events.conn_string_for_shard))
            undo.enter_context(patch.object(events, "has_table", cache(events.has_table)))
        if type(runs) is SqliteRunStorage:
            undo.enter_context(_replaced(runs, "connect", lambda: runs._conn_string))
        yield


@contextmanager
def _replaced(storage: object, method: str, url_of: Callable[..., str]) -> Iterator[None]:
    original: _Connect = getattr(storage, method)
    engines: dict[str, Engine] = {}
    lock = threading.RLock()

    @contextmanager
    def connect(*shard: str) -> Iterator[Connection]:
        with lock:
            if (url := url_of(*shard)) not in engines:
                with original(*shard):  # which creates the file and its tables
                    engines[url] = _engine(url)
            with engines[url].begin() as connection:
                yield connection

    try:
        with patch.object(storage, method, connect):
            yield
    finally:
        for engine in engines.values():
            engine.dispose()


def _engine(url: str) -> Engine:
    engine = create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
    # With a write-ahead log, a power cut can then lose the last events, but cannot damage the file.
    # The shards are the record, and `status` restores Dagster's from them.
    event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous = NORMAL"))
    return engine
