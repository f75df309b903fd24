"""The rows that a model learns from: their inputs, weights and folds, without suspect rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.disclosure import smoothed
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest, generator, random_key
from bdl_assets.tables.columns import Column
from bdl_assets.tables.encoding import Encoding, owners, raw_inputs
from bdl_assets.tables.folds import FOLDS, MIN_GROUPS, MIN_WEIGHTED_ROWS, Folding
from bdl_assets.tables.notes import Note
from bdl_assets.tables.table import Table
from bdl_assets.tabular.suspects import rare_classes, suspect_rows
from bdl_assets.work.recipes import calibration_masses

_FEW_ROWS = 1200  # up to here every row counts, and ten folds cost little; beyond, there are five
_SAMPLE_ROWS = 10_000
_MAX_COPIES = 5  # of one row
_BOUND_ROWS, _BOUND_SHARE = 5, 0.05  # with the same least or greatest target


@dataclass(frozen=True, kw_only=True)
class ModelRows:
    table: Table
    positions: Array  # [row]: its index in the table
    encoding: Encoding  # of these rows, as the model keeps it
    inputs: Array  # [row, input], not standardised
    y: Array
    weights: Array  # their mean is 1
    folding: Folding
    folds: Array  # −1 for a row that is never held out
    remarks: tuple[Note, ...]  # the table's, and those on what was done here

    @classmethod
    def of(cls, table: Table, seed: int) -> Self:
        inputs = raw_inputs(table.encoding.columns, list(table.values.values()))
        weights = np.ones(len(table.y)) if table.weights is None else table.weights
        positions, remarks = np.arange(len(table.y)), list(table.remarks)
        if table.folding.by == "rows":
            positions, weights = _distinct_rows(inputs, table.y, weights, seed)
            if copies := len(table.y) - len(positions):
                remarks.append(
                    Note.on_reading(
                        f"{copies:,} row(s) are exact copies of others. Each adds to the weight of"
                        " its original, so that the two cannot lie in different folds."
                    )
                )
        suspect, notes = suspect_rows(table, positions, inputs[positions])
        positions, weights, remarks = positions[~suspect], weights[~suspect], remarks + notes
        folding = _folding_of(table.folding, positions)
        if table.classes:
            folding = _stratified(folding, table.y[positions])
            remarks += rare_classes(
                table, np.bincount(table.y[positions], minlength=len(table.classes))
            )
        folds = folding.folds(seed)
        if folding.by == "rows" and not table.classes:
            # The order is random already. Cut into runs, one changed row moves few others.
            folds = folding.units * folding.count // len(positions)
        values = [each[positions] for each in table.values.values()]
        columns = list(map(_summarised, table.encoding.columns, values))
        return cls(
            table=table,
            positions=positions,
            encoding=Encoding.learn(columns, values)[0],
            inputs=raw_inputs(columns, values),
            y=table.y[positions],
            weights=weights / weights.mean(),
            folding=folding,
            folds=folds,
            remarks=tuple(remarks),
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def fingerprint(self) -> str:
        arrays = (self.inputs, self.y, self.weights, self.folding.units, self.owners)
        return content_id(
            [digest(array.tobytes()) for array in arrays], self.folding.by, len(self.table.classes)
        )

    @cached_property
    def owners(self) -> Array:
        """[input]: the index of the column that it comes from."""
        return owners(self.table.encoding.columns)

    @cached_property
    def held_out(self) -> Array:
        """The indices of the rows that have a fold."""
        return np.flatnonzero(self.folds >= 0)

    @cached_property
    def sample(self) -> Array:
        """The held-out rows that choose and calibrate. More of them would only cost time."""
        return np.sort(generator("sample").permutation(self.held_out)[:_SAMPLE_ROWS])

    def training(self, fold: int) -> Array:
        return np.flatnonzero(self.folding.training(self.folds, fold))

    @property
    def floor(self) -> float:
        """No prediction lies below it."""
        if self._is_bound(self.y.min()):
            return float(self.y.min())
        return 0.0 if self.y.min() >= 0 else -np.inf

    @property
    def ceiling(self) -> float:
        return float(self.y.max()) if self._is_bound(self.y.max()) else np.inf

    def _is_bound(self, value: float) -> bool:
        """Whether many targets are at this end, as at that of a rating's scale."""
        return (self.y == value).sum() >= max(_BOUND_ROWS, _BOUND_SHARE * len(self))

    def masses(self, rows: Array) -> Array:
        """These rows' masses in a calibration, where a group counts once."""
        units = self.folding.units[rows] if self.folding.by == "group" else rows
        return calibration_masses(self.weights[rows], units)

    def may_inform(self, fold: int, rows: Array) -> Array:
        """Marks which of these held-out rows may choose and calibrate for a fold's predictions."""
        folds = self.folds[rows]
        if self.folding.by != "time":
            return folds != fold
        return folds < fold if fold else folds == 1  # the first has to borrow the second


def _summarised(column: Column, values: Array) -> Column:
    """With a range and a fill that are no row's own values."""
    if column.kind == "category":
        return column
    curve = smoothed(values) if not np.isnan(values).all() else np.zeros(1)
    return replace(column, low=float(curve[0]), high=float(curve[-1]), fill=float(np.median(curve)))


def _distinct_rows(inputs: Array, y: Array, weights: Array, seed: int) -> tuple[Array, Array]:
    """The rows in a random order that depends on their content and the seed, and their weights.

    Equal rows become one if an input is fine enough to tell all the different rows apart. Without
    such an input, or if they are very many, equal rows may well be separate observations.
    """
    hashes = pd.util.hash_pandas_object(pd.DataFrame(inputs).assign(y=y), index=False).to_numpy()
    hashes = pd.util.hash_array(hashes ^ np.uint64(random_key("rows", seed)))
    _, firsts, original = np.unique(hashes, return_index=True, return_inverse=True)
    if (
        MIN_WEIGHTED_ROWS <= len(firsts) < len(y)
        and np.bincount(original).max() <= _MAX_COPIES
        and any(len(np.unique(column[firsts])) == len(firsts) for column in inputs.T)
    ):
        return firsts, np.bincount(original, weights)
    order = np.lexsort([weights, hashes])
    return order, weights[order]


def _folding_of(folding: Folding, positions: Array) -> Folding:
    most = FOLDS if len(positions) <= _FEW_ROWS else FOLDS // 2
    if folding.by == "rows":
        return replace(folding, units=np.arange(len(positions)), most=most)
    distinct, units = np.unique(folding.units[positions], return_inverse=True)
    if len(distinct) < MIN_GROUPS:
        raise InputError(f"Without the suspect rows, fewer than {MIN_GROUPS} groups are left.")
    if folding.by == "time":  # each fold of the later half needs a time
        most = min(most, len(distinct) // 2)
    return replace(folding, units=units, most=most)


def _stratified(folding: Folding, y: Array) -> Folding:
    """A group counts as its commonest class."""
    counts = pd.DataFrame({"unit": folding.units, "y": y}).value_counts(sort=False).sort_index()
    commonest = counts.sort_values(kind="stable").index.to_frame(index=False)
    by_unit = commonest.drop_duplicates("unit", keep="last").sort_values("unit")
    return replace(folding, strata=by_unit["y"].to_numpy())
