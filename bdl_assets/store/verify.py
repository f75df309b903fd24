"""Checking every shard. A damaged one is renamed, so that the next run finds it missing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from bdl_assets.store.datasets import read_dataset
from bdl_assets.store.derived import read_derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import read_manifest
from bdl_assets.store.reader import attach
from bdl_assets.store.shards import Damaged, read_shard, read_table

SET_ASIDE = ".damaged"


@dataclass
class Verified:
    checked: int = 0
    faults: dict[Path, str] = field(default_factory=dict)  # "damaged" or "missing"


def verify_shards(layout: Layout) -> Verified:
    found = Verified()
    for path, read in _readers(layout):
        found.checked += 1
        try:
            read(path)
        except FileNotFoundError:
            continue  # a run has replaced it
        except Damaged:
            found.faults[path] = "damaged"
    for path in found.faults:
        _set_aside(path)
    for path in sorted(layout.shards.glob("fits/*/*/*.parquet")):
        weights = path.with_name(read_table(path, ["weights"])["weights"][0].as_py())
        if not weights.exists():
            found.faults.setdefault(weights, "missing")
            _set_aside(path)
    with layout.lock():
        for path in sorted(layout.studies.glob("*/study.json")):
            if not (cells := read_manifest(path).cells_path(layout)).exists():
                found.faults.setdefault(cells, "missing")
    return found


def database_is_sound(path: Path) -> bool:
    """DuckDB checks a block's checksum as it reads it, so every column is read."""
    try:
        with attach(path) as connection:
            tables = connection.sql("SELECT schema_name, table_name FROM duckdb_tables").fetchall()
            for names in tables:
                table = ".".join('"' + name.replace('"', '""') + '"' for name in names)
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()
    except duckdb.Error as error:
        return "Could not set lock" in str(error)  # a client is writing, so nothing can be said
    return True


def _readers(layout: Layout) -> Iterator[tuple[Path, Callable[[Path], object]]]:
    readers: dict[str, Callable[[Path], object]] = {
        "datasets/*.safetensors": lambda path: read_dataset(layout, path.stem),
        "fits/*/*/*.safetensors": read_shard,
        "fits/*/*/*.parquet": read_shard,
        "scores/*/*/*.parquet": read_shard,
        "measurements/*/*/*.parquet": read_shard,
        "images/*/*.parquet": read_shard,
        "studies/*/*.parquet": read_shard,
        "studies/*/study.json": read_manifest,
        "studies/*/derived/*/*.parquet": read_derived,
    }
    for pattern, read in readers.items():
        for path in sorted(layout.shards.glob(pattern)):
            yield path, read


def _set_aside(path: Path) -> None:
    with suppress(FileNotFoundError):  # another process found it too
        path.replace(path.with_name(path.name + SET_ASIDE))
