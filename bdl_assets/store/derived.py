"""Rows computed from a study's results, such as curves and figures.

They are filed under the `results_id` they came from, and published only while it is current.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.store.files import write_atomically
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import parquet_bytes


def derived_folder(layout: Layout, study: str) -> Path:
    return layout.studies / study / "derived"


@dataclass(frozen=True)
class Derived:
    """What one producer adds to the warehouse's tables."""

    layout: Layout
    study: str
    results_id: str
    producer: str
    version: int
    tables: tuple[str, ...]

    def is_stored(self) -> bool:
        try:
            stamps = [pq.read_schema(self._path(table)).metadata for table in self.tables]
        except (FileNotFoundError, pa.ArrowInvalid):
            return False
        return all(int(stamp[b"version"]) == self.version for stamp in stamps)

    def write(self, *frames: pd.DataFrame) -> None:
        """A frame for each table, without the `study` column."""
        if "figures" not in self.tables:  # they may have been drawn without these rows
            for drawn in self._path("figures").parent.glob("figure*.parquet"):
                drawn.unlink(missing_ok=True)
        for table, frame in zip(self.tables, frames, strict=True):
            rows = pa.Table.from_pandas(frame, preserve_index=False)
            write_atomically(self._path(table), parquet_bytes(rows, version=str(self.version)))

    def _path(self, table: str) -> Path:
        folder = derived_folder(self.layout, self.study) / self.results_id
        return folder / f"{table}.{self.producer}.parquet"
