"""Finding the cells that lie so far out that they are probably mistakes."""

from collections.abc import Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import listed
from bdl_assets.tables.notes import Note
from bdl_assets.tables.table import Table

_LEAST_GAP = 5  # a ratio of distances from the median
# In a Pareto tail, the logarithm of the gap below the farthest value is exponential, with the Hill
# estimate as its mean. It exceeds this many times that in one column of 400.
_HILL_FACTOR = 6
_MAX_SHARE, _TAIL_SHARE, _LEAST_TAIL = 0.01, 0.1, 8
_MAX_CELLS, _MAX_COLUMNS = 5, 5  # that are named


def far_values(values: Array) -> Array:
    """Marks the few values beyond a gap that the tail of the others cannot explain."""
    distances = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    logs = np.log(np.sort(distances[distances > 0])[::-1])
    most = max(1, int(_MAX_SHARE * len(values)))
    tail = max(_LEAST_TAIL, int(_TAIL_SHARE * len(logs)))
    gaps = -np.diff(logs[: max(0, min(most + 1, len(logs) - tail))])
    for last in np.flatnonzero(gaps > np.log(_LEAST_GAP))[::-1]:
        others = logs[last + 1 :]
        hill = others[: tail - 1].mean() - others[tail - 1]
        if gaps[last] > _HILL_FACTOR * hill:
            return distances > np.exp((logs[last] + others[0]) / 2)
    return np.zeros(len(values), bool)


def suspect_targets(table: Table, positions: Array) -> Iterator[Note]:
    if len(positions):
        yield Note.warn(
            _cause(table, table.target, table.y, positions),
            "Such rows are left out of training, calibration and the report's errors.",
            hashed=False,
        )


def suspect_inputs(table: Table) -> Iterator[Note]:
    causes = [
        _cause(table, column.name, values, positions)
        for column, values in zip(table.encoding.columns, table.values.values(), strict=True)
        if column.kind == "number" and len(positions := np.flatnonzero(far_values(values)))
    ]
    for cause in causes[:_MAX_COLUMNS]:
        yield Note.warn(cause, "Inputs are clipped, so it has little effect.", hashed=False)
    if more := causes[_MAX_COLUMNS:]:
        yield Note.on_reading(f"{len(more):,} more column(s) have such values.")


def _cause(table: Table, name: str, values: Array, positions: Array) -> str:
    cells = [f"{values[at]:.10g} in row {table.rows[at]}" for at in positions[:_MAX_CELLS]]
    if len(positions) > _MAX_CELLS:
        cells.append(f"as extreme in {len(positions) - _MAX_CELLS:,} more")
    return f"{name!r} is {listed(cells)}, far from its other values"
