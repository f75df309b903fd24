"""Building the DuckDB file from the shards.

Any open connection blocks another process's writer, so the file is never written in place. A new
one is built from the last, with only the changed studies loaded again, and renamed over it.
"""

import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from bdl_assets.core.files import replacing, write_atomically
from bdl_assets.core.identity import content_id
from bdl_assets.store.layout import Layout
from bdl_assets.store.load_data import data_inputs, load_data
from bdl_assets.store.load_derived import derived_inputs, load_derived
from bdl_assets.store.load_results import load_results, results_inputs
from bdl_assets.store.manifest import Manifest, manifests
from bdl_assets.store.migrations import MIGRATIONS_ID, upgrade_rows
from bdl_assets.store.reader import attach
from bdl_assets.store.schema import create_tables, schema_id, table_names

# Taking a step again also loads those after it.
_STEPS = ((data_inputs, load_data), (results_inputs, load_results), (derived_inputs, load_derived))
# Clients from DuckDB 1.0 on can open the file.
_SETTINGS: dict[str, Any] = {"memory_limit": "800MB", "storage_compatibility_version": "v1.0.0"}

_Fingerprints = dict[str, list[str]]  # study -> a hash of each step's inputs


def publish(layout: Layout, *, derived: bool = True, afresh: bool = False) -> None:
    """Brings the database up to date. With `derived` off, new derived rows alone do not count."""
    with layout.lock():
        # A study whose list of cells was set aside comes back with its next run.
        studies = [study for study in manifests(layout) if study.cells_path(layout).exists()]
        wanted = {
            study.name: [content_id(inputs(layout, study)) for inputs, _ in _STEPS]
            for study in studies
        }
        loaded = _loaded(layout)
        # A study's folder may have been removed.
        if afresh := afresh or not loaded or not loaded.keys() <= wanted.keys():
            loaded = {}
        as_published = _stamp(layout.database) in ([], _stamp(layout.snapshot))
        log = layout.database.with_suffix(".duckdb.wal")
        compared = slice(None if derived else -1)
        if afresh or any(wanted[n][compared] != loaded.get(n, [])[compared] for n in wanted):
            _build(layout, studies, wanted, loaded)
        if _stamp(layout.database) != _stamp(layout.snapshot):
            with replacing(layout.database) as temporary:
                shutil.copy2(layout.snapshot, temporary)
                if not as_published or log.exists() or layout.database.is_symlink():
                    _keep_users_tables(layout)
                log.unlink(missing_ok=True)  # a client's log belongs to the file that it had open


def _build(
    layout: Layout, studies: list[Manifest], wanted: _Fingerprints, loaded: _Fingerprints
) -> None:
    with replacing(layout.snapshot) as target, _writable_by_duckdb(target) as temporary:
        if loaded:
            shutil.copyfile(layout.snapshot, temporary)
        with duckdb.connect(
            config=_SETTINGS | {"temp_directory": f"{temporary}.spill"}
        ) as connection:
            # A file that a crash cuts short is thrown away, so it needs no log.
            file = duckdb.ConstantExpression(str(temporary))
            connection.execute(f"ATTACH {file} AS bdl (RECOVERY_MODE no_wal_writes); USE bdl")
            connection.execute("SET enable_progress_bar = false")
            if not loaded:
                create_tables(connection)
            for study in studies:
                for step, (_, load) in enumerate(_STEPS, start=1):
                    if wanted[study.name][:step] != loaded.get(study.name, [])[:step]:
                        load(connection, layout, study)
            upgrade_rows(connection)
            connection.execute("CHECKPOINT")
    record = {"built": _built(layout), "studies": wanted}
    write_atomically(layout.snapshot.with_suffix(".json"), json.dumps(record).encode())


@contextmanager
def _writable_by_duckdb(path: Path) -> Iterator[Path]:
    """DuckDB puts `.wal` before any `?` of a path, as in a URL. Such a file is built elsewhere."""
    if "?" not in str(path):
        yield path
        return
    with TemporaryDirectory(prefix="bdl-") as scratch:
        yield Path(scratch, path.name)
        shutil.move(Path(scratch, path.name), path)


def _loaded(layout: Layout) -> _Fingerprints:
    """What the snapshot holds; nothing, if it is absent, altered or of another release."""
    try:
        record = json.loads(layout.snapshot.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record["studies"] if record["built"] == _built(layout) else {}


def _built(layout: Layout) -> list[object]:
    """How the snapshot was built. One that was built in another way is built afresh."""
    return [schema_id(), MIGRATIONS_ID, _SETTINGS, _stamp(layout.snapshot)]


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else []


def _is_only_ours(database: Path) -> bool:
    """Whether it has the tables of every release, and no table, view or macro of a user's."""
    objects = """
        SELECT table_name FROM information_schema.tables
        UNION ALL SELECT function_name || '()' FROM duckdb_functions() WHERE NOT internal
    """
    try:
        with attach(database) as connection:
            found = {name for (name,) in connection.sql(objects).fetchall()}
    except duckdb.Error:
        return False  # a client is writing to it, so what it holds is unknown
    return not database.is_symlink() and {"studies", "fits", "scores"} <= found <= table_names()


def _keep_users_tables(layout: Layout) -> None:
    """Renames the database aside unless it is ours alone."""
    if not os.path.lexists(layout.database) or _is_only_ours(layout.database):
        return
    aside = layout.database.with_name(f"yours-{date.today()}-{uuid.uuid4().hex[:4]}.duckdb")
    for suffix in (".duckdb.wal", ".duckdb"):
        if os.path.lexists(layout.database.with_suffix(suffix)):
            layout.database.with_suffix(suffix).rename(aside.with_suffix(suffix))
    logging.getLogger(__name__).warning(
        f"{layout.database} was changed by another program, and is kept as {aside.name}."
    )
