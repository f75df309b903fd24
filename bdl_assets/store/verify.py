"""Checking every shard. A damaged one is renamed, so that the next run finds it missing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from bdl_assets.core.formatting import listed
from bdl_assets.core.identity import ANY_ID
from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.derived import read_derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.losses import lost_results
from bdl_assets.store.manifest import read_manifest, readable_manifests
from bdl_assets.store.migrations import upgrade_tables
from bdl_assets.store.reader import attach
from bdl_assets.store.schema import derived_tables
from bdl_assets.store.shards import DamagedError, read_shard, read_table

_SET_ASIDE = ".damaged"


@dataclass
class Verification:
    checked: int = 0
    faults: dict[Path, str] = field(default_factory=dict)  # "damaged" or "missing"


def verify_shards(layout: Layout) -> Verification:
    verified = Verification()
    for pattern, read in _readers(layout).items():
        for path in sorted(layout.shards.glob(pattern)):
            verified.checked += 1
            try:
                read(path)
            except FileNotFoundError:
                continue  # a run has replaced it
            except DamagedError:
                verified.faults[path] = "damaged"
    for path in verified.faults:
        _set_aside(path)
    for path in sorted(layout.shards.glob(f"fits/*/*/{ANY_ID}.parquet")):
        if path in verified.faults:
            continue
        weights = path.with_name(read_table(path, ["weights"])["weights"][0].as_py())
        if not weights.exists():
            verified.faults.setdefault(weights, "missing")
            _set_aside(path)
    for study in readable_manifests(layout):
        # A run that has just replaced the definition has replaced its list of cells too.
        if not (cells := study.cells_path(layout)).exists() and study in readable_manifests(layout):
            verified.faults.setdefault(cells, "missing")
    return verified


def database_is_sound(path: Path) -> bool:
    """DuckDB checks a block's checksum as it reads it, so every column is read."""
    try:
        with attach(path) as connection:
            tables = connection.sql("SELECT schema_name, table_name FROM duckdb_tables").fetchall()
            for names in tables:
                table = ".".join('"' + name.replace('"', '""') + '"' for name in names)
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()
    except duckdb.Error as error:
        # A client is writing, so nothing can be said. DuckDB has no type for that error alone.
        return isinstance(error, duckdb.IOException) and "Could not set lock" in str(error)
    return True


def deleted_results(layout: Layout, database: Path) -> list[str]:
    """A sentence for each study that has lost shards since the database was published."""
    with suppress(duckdb.IOException), attach(database) as connection:  # a client may be writing
        upgrade_tables(connection)
        return [
            f"{study.name} is incomplete: the shards of {listed(lost)} are gone."
            for study in readable_manifests(layout)
            if (lost := list(lost_results(connection, layout, study)))
        ]
    return []


def set_aside_shards(layout: Layout) -> list[Path]:
    return sorted(
        path for pattern in _readers(layout) for path in layout.shards.glob(pattern + _SET_ASIDE)
    )


def _readers(layout: Layout) -> dict[str, Callable[[Path], object]]:
    """How to read each kind of shard, by its pattern. Other files are not ours to check."""
    return {
        f"datasets/{ANY_ID}.safetensors": lambda path: read_dataset(layout, path.stem),
        f"fits/*/*/{ANY_ID}.safetensors": read_shard,
        f"fits/*/*/{ANY_ID}.parquet": read_shard,
        f"scores/*/*/{ANY_ID}.parquet": read_shard,
        f"measurements/*/*/{ANY_ID}.parquet": read_shard,
        f"images/*/{ANY_ID}.parquet": read_shard,
        f"studies/*/{ANY_ID}.parquet": read_shard,
        "studies/*/study.json": read_manifest,
        **{f"studies/*/derived/{ANY_ID}/{t}.*.parquet": read_derived for t in derived_tables()},
    }


def _set_aside(path: Path) -> None:
    with suppress(OSError):  # another process found it too, or the warehouse is read-only
        path.replace(path.with_name(path.name + _SET_ASIDE))
