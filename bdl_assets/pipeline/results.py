"""A study's published results, and the rows that are derived from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import duckdb
import pandas as pd

from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.finding import Paragraph
from bdl_assets.reporting.kind import ReportKind
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.derived import Derived
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import attach_snapshot
from bdl_assets.study.definition import Study


@dataclass(frozen=True)
class Results:
    study: Study
    layout: Layout
    connection: duckdb.DuckDBPyConnection

    @cached_property
    def summary(self) -> tuple[Answer, list[Paragraph]]:
        """The answer and the findings."""
        kind: ReportKind = self.study.kind
        return kind.answer(self.reader), kind.findings(self.reader)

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
