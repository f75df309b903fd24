"""Rows computed from a study's results, such as curves and figures.

They are filed under the `results_id` they came from, and published only while it is current.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bdl_assets.core.files import write_atomically
from bdl_assets.core.identity import ANY_ID
from bdl_assets.store.layout import Layout
from bdl_assets.store.schema import tables_of_extra_fits
from bdl_assets.store.shards import DamagedError, is_stamped, parquet_bytes


def derived_folder(layout: Layout, study: str) -> Path:
    return layout.studies / study / "derived"


def derived_files(folder: Path) -> list[Path]:
    """The files that we wrote in the folder of one `results_id`."""
    return sorted(filter(is_stamped, folder.glob("[a-z]*.*.parquet")))


def read_derived(path: Path) -> pa.Table:
    """Checks Parquet's page checksums, since such a file is not named by its hash."""
    content = pa.BufferReader(path.read_bytes())
    try:
        return pq.ParquetFile(content, page_checksum_verification=True).read()
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DamagedError(path) from error


def derived_fit_ids(layout: Layout, study: str) -> set[str]:
    """The fits that a study's stages trained beyond its grid."""
    return {
        fit_id
        for table in tables_of_extra_fits()
        for path in derived_folder(layout, study).glob(f"{ANY_ID}/{table}.*.parquet")
        for fit_id in read_derived(path)["fit_id"].to_pylist()
    }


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
            stamps = [pq.read_schema(self._path(table)).metadata or {} for table in self.tables]
        except (OSError, pa.ArrowException):
            return False
        return all(stamp.get(b"version") == b"%d" % self.version for stamp in stamps)

    def write(self, *frames: pd.DataFrame) -> None:
        """Stores a frame for each table, without the `study` column."""
        with self.layout.lock():  # publishing lists these files, and removes outdated ones
            if "figures" not in self.tables:  # they may have been drawn without these rows
                folder = self._path("figures").parent
                for drawn in filter(is_stamped, folder.glob("figure*.*.parquet")):
                    drawn.unlink(missing_ok=True)
            for table, frame in zip(self.tables, frames, strict=True):
                rows = pa.Table.from_pandas(frame, preserve_index=False)
                content = parquet_bytes(rows, version=str(self.version))
                write_atomically(self._path(table), content)

    def _path(self, table: str) -> Path:
        folder = derived_folder(self.layout, self.study) / self.results_id
        return folder / f"{table}.{self.producer}.parquet"
