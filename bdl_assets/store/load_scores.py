"""Filling `scores`, and `landscape` with their means, from a list of scores for each ensemble.

This is most of the time that publishing takes. SQL would copy every label for every score.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bdl_assets.core.arrays import Array
from bdl_assets.store.schema import sql
from bdl_assets.store.shards import labels

_ENSEMBLES_AT_ONCE = 20_000  # this bounds the memory
_ROW_GROUP = 122_880  # DuckDB's; it compresses each on a thread of its own
_ROWS_AT_ONCE = 8 * _ROW_GROUP  # an insert of few row groups keeps only one core busy
_OF_ONE_FIT = ["replicate", "fit_id"]
_COUNTED = ("collapsed", "diverged")


def load_scores(connection: duckdb.DuckDBPyConnection, parts: Iterable[pa.ChunkedArray]) -> None:
    """As each part is taken, the table `scored` gives its ensembles' labels and lists' `number`."""
    waiting: list[pa.Table] = []

    def insert() -> None:
        batches = pa.concat_tables(waiting).combine_chunks().to_batches(_ROW_GROUP)
        waiting.clear()
        connection.register("new_rows", pa.Table.from_batches(batches))
        connection.execute("INSERT INTO scores BY NAME FROM new_rows")

    for lists in parts:
        for ensembles, own in _pieces(connection, lists):
            scores, means = _rows(ensembles, own)
            connection.register("new_rows", means)
            connection.execute(sql("landscape"))
            waiting.append(scores)
            if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
                insert()
    if waiting:
        insert()


def _pieces(
    connection: duckdb.DuckDBPyConnection, lists: pa.ChunkedArray
) -> Iterator[tuple[pa.Table, pa.Array]]:
    ensembles = connection.sql(sql("ensembles")).to_arrow_table().combine_chunks()
    if not ensembles.num_rows:
        return
    cells = ensembles["cell"].to_numpy()
    # A cell's replicates stay together.
    starts = np.unique(cells.searchsorted(cells[::_ENSEMBLES_AT_ONCE]))
    whole = lists.combine_chunks()
    for start, stop in pairwise([*starts, len(cells)]):
        some = ensembles.slice(start, stop - start)
        yield some, whole.take(some["number"].chunk(0))


def _rows(ensembles: pa.Table, lists: pa.Array) -> tuple[pa.Table, pa.Table]:
    """Those of `scores`, and of `landscape`."""
    owner = pc.list_parent_indices(lists).to_numpy()
    split, metric, values = pc.list_flatten(lists).flatten()
    split, metric = split.dictionary_encode(), metric.dictionary_encode()
    named = ensembles.drop_columns(["number", "cell", "status"])
    named = pa.table({name: _encoded(named[name]) for name in named.column_names})
    scores = pa.table({"split": split, "metric": metric, "value": values})
    for name, column in zip(named.column_names, named.take(owner).columns, strict=True):
        scores = scores.append_column(name, column)

    _, firsts, cell = np.unique(ensembles["cell"], return_index=True, return_inverse=True)
    shape = len(firsts), len(split.dictionary), len(metric.dictionary)
    splits, metrics = split.indices.to_numpy(), metric.indices.to_numpy()
    group = (cell[owner] * shape[1] + splits) * shape[2] + metrics
    present = np.flatnonzero(np.bincount(group))
    at = np.unravel_index(present, shape)
    means = named.drop_columns(_OF_ONE_FIT).take(firsts[at[0]])
    columns = {
        "split": labels(split.dictionary.to_pylist(), at[1]),
        "metric": labels(metric.dictionary.to_pylist(), at[2]),
        **_statistics(group, values, present),
    }
    for status in _COUNTED:
        has_it = pc.equal(ensembles["status"], status).to_numpy()[owner]
        columns[f"n_{status}"] = np.bincount(group[has_it], minlength=present[-1] + 1)[present]
    for name, column in columns.items():
        means = means.append_column(name, pa.array(column))
    return scores, means


def _encoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.dictionary_encode() if pa.types.is_string(column.type) else column


@np.errstate(all="ignore")  # a group may have one value, or none
def _statistics(group: Array, column: pa.Array, present: Array) -> dict[str, pa.Array]:
    values, size = column.to_numpy(zero_copy_only=False), present[-1] + 1
    if column.null_count:
        valid = column.is_valid().to_numpy(zero_copy_only=False)
        group, values = group[valid], values[valid]
    n = np.bincount(group, minlength=size)
    mean = np.bincount(group, values, size) / n
    variance = np.bincount(group, np.square(values - mean[group]), size) / (n - 1)
    n, mean, stderr = n[present], mean[present], np.sqrt(variance / n)[present]
    return {"mean": pa.array(mean, mask=n < 1), "stderr": pa.array(stderr, mask=n < 2), "n": n}
