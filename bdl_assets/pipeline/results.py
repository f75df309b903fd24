"""A study's published results, and the rows that are derived from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pandas as pd

from bdl_assets.reporting.reader import Reader
from bdl_assets.store.derived import Derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import attach
from bdl_assets.study.definition import Study


@dataclass(frozen=True)
class Results:
    study: Study
    layout: Layout
    connection: duckdb.DuckDBPyConnection

    @property
    def results_id(self) -> str:
        return self.query("SELECT results_id FROM studies WHERE study = $study").iloc[0, 0]

    @property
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
    with attach(layout.snapshot) as connection:
        connection.execute("SET memory_limit = '800MB'")
        connection.execute("SET temp_directory = ?", [str(layout.snapshot.with_name("spill"))])
        yield Results(study, layout, connection)
