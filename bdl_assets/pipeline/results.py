"""A study's published results, and the rows that are derived from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import duckdb
import pandas as pd

from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.derived import Derived, derived_folder
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import attach_snapshot
from bdl_assets.study.definition import Study

_last_summary: dict[object, tuple[Answer, list[Paragraph]]] = {}


@dataclass(frozen=True)
class Results:
    study: Study
    layout: Layout
    connection: duckdb.DuckDBPyConnection

    @property
    def summary(self) -> tuple[Answer, list[Paragraph]]:
        """The answer and the findings, which a run shows in several places."""
        folder = derived_folder(self.layout, self.study.name) / self.results_id
        rows = (path for path in folder.glob("*.parquet") if not path.name.startswith("figure"))
        key = folder, frozenset((path, path.stat().st_mtime_ns) for path in rows)
        if (found := _last_summary.get(key)) is None:
            found = self.study.kind.answer(self.reader), self.study.kind.findings(self.reader)
            _last_summary.clear()
            _last_summary[key] = found
        return found

    @property
    def results_id(self) -> str:
        return self.reader.results_id

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.connection, self.study.name)

    def query(self, sql: str) -> pd.DataFrame:
        return self.reader.frame(sql)

    def derived(self, producer: str, version: int, *tables: str) -> Derived:
        return Derived(self.layout, self.study.name, self.results_id, producer, version, tables)


@contextmanager
def open_results(study: Study, layout: Layout, *, derived: bool = True) -> Iterator[Results]:
    """Publishes first if the database is behind the shards."""
    publish(layout, derived=derived)
    with attach_snapshot(layout) as connection:
        yield Results(study, layout, connection)
