"""A table's inputs as a sparse matrix of differences, from which `first_layer` trains.

An indicator has its usual value in most rows. The ramps into which a number is cut are not sparse,
but each differs from the one before it by a constant, except in the rows that lie on either. So

    x[row, j] = linked[j] x[row, j − 1] + usual[j] + d[row, j],

where `linked` is 0 or 1, and most of d is zero. Inputs for which it is not stay dense.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused.layout import FEW_UNITS
from bdl_assets.nets.fused.target import LANES

# Measured costs. The unit is one input of one row in the dense products.
_ENTRY_COST, _ROW_COST = 3.5, 20
_LINE_COST = 8  # of one input's running sums, once in a step
_FINDING_COST = 150  # of looking at one input of one row, once; the unit is for a layer of width 1
_SAMPLED_ROWS, _VALUES_AT_ONCE = 63, 2**16
_ROUNDING = 4 * np.finfo(np.float32).eps
_MAX_SCALE_RATIO = 4  # an input would be lost in the rounding of a much larger neighbour


class SparseDifferences(NamedTuple):
    """The entries of d are in compressed sparse rows."""

    linked: Array  # [input + 1]; the last is 0
    usual: Array  # [input]
    starts: Array  # [row + 1]: the first entry of each row
    columns: Array  # [entry + 1]; the last is padding, like that of `values`
    values: Array


NO_DIFFERENCES = SparseDifferences(*(np.empty(0, kind) for kind in ("f4", "f4", "i8", "u4", "f4")))


@dataclass(frozen=True)
class SplitInputs:
    is_dense: Array  # [input]
    dense: Array  # [row, dense input]
    differences: SparseDifferences  # of the other inputs

    def order(self, network: Network) -> Array:
        """The flat weights of a network of the dense inputs, and then those of the others."""
        places = np.arange(network.parameters)
        matrix, _ = network.unflatten(places)[0]
        parts = matrix[self.is_dense], places[matrix.size :], matrix[~self.is_dense]
        return np.concatenate(parts, axis=None)


def overhead(network: Network, rows: int, batch: int, steps: int) -> float:
    """What differences must save in each row of a step, if they are to make a training faster."""
    inputs, units = network.layers[0]
    if units <= max(FEW_UNITS, LANES // 2) or not steps:  # its matrix has no whole vectors
        return math.inf
    return _ROW_COST + _FINDING_COST / units * inputs * rows / (steps * batch)


@np.errstate(all="ignore")
def split_inputs(x: Array, batch: int, overhead: float) -> SplitInputs | None:
    """Of [row, input], unless a sample of the rows shows that all are faster dense."""
    sample = x[np.linspace(0, len(x) - 1, _SAMPLED_ROWS).astype(int)]
    tolerance = _ROUNDING * np.abs(sample).max(axis=0)
    alone, entries_alone = _usual_values(sample, 0)
    beside, entries_beside = _usual_values(np.diff(sample, prepend=np.float32(np.nan)), tolerance)
    if _savings(np.minimum(entries_alone, entries_beside), batch).clip(0).sum() <= overhead:
        return None
    scale = np.maximum(x.max(axis=0), -x.min(axis=0))
    if not np.isfinite(4 * scale).all():
        return None
    linked = (entries_beside < entries_alone) & (np.roll(scale, 1) <= _MAX_SCALE_RATIO * scale)
    runs = np.cumsum(~linked)  # of linked inputs, which are sparse or dense together
    savings = np.bincount(runs, _savings(np.where(linked, entries_beside, entries_alone), batch))
    if savings.clip(0).sum() <= overhead:
        return None
    is_dense = savings[runs] <= 0
    usual = np.where(linked, beside, alone)
    differences = _differences(x, ~is_dense, linked, usual, tolerance * linked)
    return SplitInputs(is_dense, x.compress(is_dense, axis=1), differences)


def _usual_values(sample: Array, tolerance: Array | float) -> tuple[Array, Array]:
    """Each column's median, and the share of the rows that differ from it."""
    median = np.sort(sample, axis=0)[len(sample) // 2]
    return median, 1 - (np.abs(sample - median) <= tolerance).mean(axis=0)


def _savings(entries: Array, batch: int) -> Array:
    """In each row, of inputs that have an entry in these shares of the rows."""
    return 1 - _ENTRY_COST * entries - _LINE_COST / batch


def _differences(
    x: Array, is_sparse: Array, linked: Array, usual: Array, tolerance: Array
) -> SparseDifferences:
    """A few rows at a time, which stay in the cache."""
    rows, inputs = x.shape
    factors, tolerance = linked.astype(np.float32), np.where(is_sparse, tolerance, np.inf)
    numbers = (np.cumsum(is_sparse) - 1).astype(np.uint32)
    step = max(1, _VALUES_AT_ONCE // inputs)
    scratch = np.empty((2, step, inputs), np.float32)
    counts, columns, values = [np.zeros(1, np.int64)], [], []
    for start in range(0, rows, step):
        part = x[start : start + step]
        d, sizes = scratch[:, : len(part)]
        d[:, 0], d[:, 1:] = 0, part[:, :-1]
        d *= factors
        np.subtract(part, d, out=d)
        d -= usual
        places = np.flatnonzero(np.abs(d, out=sizes) > tolerance)
        counts.append(np.diff(np.searchsorted(places, np.arange(len(part) + 1) * inputs)))
        columns.append(numbers.take(places - places // inputs * inputs))
        values.append(d.take(places))
    return SparseDifferences(
        linked=np.append(factors[is_sparse], np.float32(0)),
        usual=usual[is_sparse],
        starts=np.concatenate(counts).cumsum(),
        columns=np.concatenate([*columns, np.zeros(1, np.uint32)]),
        values=np.concatenate([*values, np.zeros(1, np.float32)]),
    )
