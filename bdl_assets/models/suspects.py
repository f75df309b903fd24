"""Finding the cells that are probably mistakes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import listed
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.heads import log_shift
from bdl_assets.tables.notes import Note

# Ratios of distances from the median: between a column's values, and between a fit's errors.
_VALUE_GAP, _ERROR_GAP = 5, 3
# In a Pareto tail, the logarithm of the gap below the farthest value is exponential, with the Hill
# estimate as its mean. It exceeds this many times that in one column of 400.
_HILL_FACTOR = 6
_MAX_SHARE, _TAIL_SHARE, _LEAST_TAIL = 0.01, 0.1, 8
_MAX_SHARE_FOR_INPUTS = 0.02  # of rows that are left out for their inputs, in all columns together
_BINS, _MAX_FEATURES, _ROWS_AT_ONCE = 6, 200, 20_000
_MAX_CELLS, _MAX_COLUMNS = 5, 5  # that are named
_LEFT_OUT = "Such rows are left out of training, calibration and the report's errors."


@dataclass(frozen=True)
class _FarCells:
    column: str
    values: Array
    rows: Array
    far_from: str

    def warning(self, treatment: str) -> Note:
        named, more = np.argsort(self.rows)[:_MAX_CELLS], len(self.rows) - _MAX_CELLS
        rows = [f"row {self.rows[at]}" for at in named]
        cells = [f"{self.values[at]:.10g} in {row}" for at, row in zip(named, rows, strict=True)]
        if more > 0:
            rows.append(f"{more:,} more")
            cells.append(f"as extreme in {more:,} more")
        cause = f"{self.column!r} is {listed(cells)}, far from {self.far_from}"
        brief = f"{self.column!r} is far from {self.far_from} in {listed(rows)}"
        note = replace(Note.warn(cause, treatment, hashed=False), warning=brief)
        return note.shared_as(f"Warning: {brief}. {treatment}")


def suspect_rows(
    values: dict[str, Array], target: str, y: Array, rows: Array, far: Callable[[Array], Array]
) -> tuple[Array, list[Note]]:
    """Marks the rows to leave out. `values` are the columns of numbers, and `rows` their numbers.

    `far` is given a mask of the rows whose inputs are sound, and marks the far targets among them.
    """
    out, notes = _suspect_inputs(values, rows)
    wild = np.zeros(len(y), bool)
    wild[~out] = far(~out)
    if wild.any():
        cells = _FarCells(target, y[wild], rows[wild], "what the other rows suggest")
        notes.insert(0, cells.warning(_LEFT_OUT))
    return out | wild, notes


def far_values(values: Array, least_gap: float = _VALUE_GAP) -> Array:
    """Marks the few values beyond a gap that the tail of the others cannot explain."""
    if np.isnan(values).all():
        return np.zeros(len(values), bool)
    distances = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    logs = np.log(np.sort(distances[distances > 0])[::-1])
    most = max(1, int(_MAX_SHARE * len(values)))
    tail = max(_LEAST_TAIL, int(_TAIL_SHARE * len(logs)))
    gaps = -np.diff(logs[: max(0, min(most + 1, len(logs) - tail))])
    for last in np.flatnonzero(gaps > np.log(least_gap))[::-1]:
        others = logs[last + 1 :]
        hill = others[: tail - 1].mean() - others[tail - 1]
        if gaps[last] > _HILL_FACTOR * hill:
            return distances > np.exp((logs[last] + others[0]) / 2)
    return np.zeros(len(values), bool)


def _suspect_inputs(columns: dict[str, Array], rows: Array) -> tuple[Array, list[Note]]:
    out, causes = np.zeros(len(rows), bool), []
    for name, values in columns.items():
        if (far := far_values(values)).any():
            causes.append(_FarCells(name, values[far], rows[far], "its other values"))
            out |= far
    treatment = _LEFT_OUT
    if out.sum() > max(1, _MAX_SHARE_FOR_INPUTS * len(out)):
        out[:], treatment = (
            False,
            "Too many rows have such cells to leave out, so they are clipped.",
        )
    notes = [cause.warning(treatment) for cause in causes[:_MAX_COLUMNS]]
    if more := causes[_MAX_COLUMNS:]:
        notes.append(Note.on_reading(f"{len(more):,} more column(s) have such values."))
    return out, notes


def far_targets(inputs: Array, y: Array) -> Array:
    """Those far from all others unless their inputs explain that, and those far from a fit."""
    far = far_values(y)
    shift = log_shift(y)
    z = y if shift is None else np.log(y + shift)
    z = z - np.median(z)
    errors = _leave_one_out_errors(inputs, z)
    unexplained = np.abs(errors) > np.abs(z) / 2
    if (far & unexplained).any():
        return far & unexplained
    # Where the target has no noise, the greatest error may still be a small one.
    spread = np.ptp(np.quantile(z, [0.25, 0.75])) or np.inf
    return far_values(errors, _ERROR_GAP) & (np.abs(errors) > spread) & ~far


def _leave_one_out_errors(inputs: Array, z: Array) -> Array:
    """Those of an additive ridge regression, which have a closed form."""
    features = Features.learn(inputs, _BINS, 1.0, min(_MAX_FEATURES, len(z) // 5))
    parts, z = np.array_split(np.arange(len(z)), 1 + len(z) // _ROWS_AT_ONCE), z - z.mean()
    gram, moments = np.eye(len(features)), np.zeros(len(features))
    for rows in parts:
        x = features(inputs, rows).astype(float)
        gram, moments = gram + x.T @ x, moments + z[rows] @ x
    inverse, errors = np.linalg.inv(gram), np.empty(len(z))
    for rows in parts:
        x = features(inputs, rows).astype(float)
        errors[rows] = (z[rows] - x @ (inverse @ moments)) / (1 - (x @ inverse * x).sum(axis=1))
    return errors
