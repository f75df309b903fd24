"""Finding deleted shards. What the database has published was stored once, and must still be."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import duckdb

from bdl_assets.core.formatting import count
from bdl_assets.nets.architecture import Architecture
from bdl_assets.store.derived import derived_folder
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import Manifest
from bdl_assets.store.schema import derived_tables, tables_of_extra_fits
from bdl_assets.store.shards import list_tables, read_rows

_REDRAWN = ("figures", "figure_fits")  # a run removes their rows before it draws them again


@dataclass(frozen=True)
class _Published:
    connection: duckdb.DuckDBPyConnection
    study: str

    def rows(self, columns: str, table: str) -> list[tuple]:
        query = f"SELECT DISTINCT {columns} FROM {table} WHERE study = ?"
        return self.connection.execute(query, [self.study]).fetchall()

    def lost(self, key: str, table: str, stored: Callable[[str, str], Iterable[tuple]]) -> int:
        """The number of a table's keys that the shards of their method and architecture lack."""
        wanted = defaultdict(set)
        for method, width, depth, *values in self.rows(f"method, width, depth, {key}", table):
            wanted[method, Architecture.of_row(width, depth).key].add(tuple(values))
        return sum(len(keys.difference(stored(*place))) for place, keys in wanted.items())


def lost_results(
    connection: duckdb.DuckDBPyConnection, layout: Layout, study: Manifest
) -> Iterator[str]:
    """What is gone of a study's published results, each in words such as `2 fits`."""
    published = _Published(connection, study.name)
    ids = dict(published.rows("definition_id, results_id", "studies"))
    if study.definition_id not in ids:
        return  # the database is of an earlier definition, whose shards may have been collected

    def fits(*place: str) -> Iterator[tuple]:
        return ((fit_id,) for fit_id in stored_fits(layout, *place))

    def scores(*place: str) -> Iterator[tuple]:
        return read_rows(layout.scores(*place), ["fit_id", "ensemble_size"])

    def measurements(*place: str) -> Iterator[tuple]:
        return read_rows(layout.measurements(*place), ["fit_id"])

    attacks = [study.images[number] for (number,) in published.rows("replicate", "image_attacks")]
    derived = derived_folder(layout, study.name) / ids[study.definition_id]
    numbers = {
        "dataset": sum(
            not layout.dataset(id_).exists() for (id_,) in published.rows("dataset_id", "fits")
        ),
        "fit": sum(
            published.lost("fit_id", table, fits) for table in ("fits", *tables_of_extra_fits())
        ),
        "scored ensemble": published.lost("fit_id, ensemble_size", "scores", scores),
        "measured fit": published.lost("fit_id", "measurements", measurements),
        "image attack": sum(not list_tables(layout.image_attack(id_)) for id_ in attacks),
        "derived table": sum(
            bool(published.rows("1", table)) and not any(derived.glob(f"{table}.*.parquet"))
            for table in derived_tables()
            if table not in _REDRAWN
        ),
    }
    yield from (count(number, noun) for noun, number in numbers.items() if number)
