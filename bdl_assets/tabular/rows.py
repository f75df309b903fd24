"""The rows that a model learns from: their inputs, weights and folds, without suspect targets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest, generator
from bdl_assets.tables.encoding import raw_inputs
from bdl_assets.tables.folds import FOLDS, MIN_GROUPS, MIN_WEIGHTED_ROWS, Folding
from bdl_assets.tables.notes import Note
from bdl_assets.tables.table import Table
from bdl_assets.tabular.suspects import far_values, suspect_inputs, suspect_targets
from bdl_assets.work.recipes import calibration_masses

_FEW_ROWS = 1200  # up to here every row counts, and ten folds cost little; beyond, there are five
_SAMPLE_ROWS = 20_000
_MAX_COPIES = 5  # of the average row


@dataclass(frozen=True, kw_only=True)
class ModelRows:
    table: Table
    positions: Array  # [row]: its index in the table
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
            positions, weights = _distinct_rows(inputs, table.y, weights)
            if copies := len(table.y) - len(positions):
                remarks.append(
                    Note.on_reading(
                        f"{copies:,} row(s) are exact copies of others. Each adds to the weight of"
                        " its original, so that the two cannot lie in different folds."
                    )
                )
        far = far_values(table.y[positions])
        remarks += [*suspect_targets(table, np.sort(positions[far])), *suspect_inputs(table)]
        positions, weights = positions[~far], weights[~far]
        folding = _folding_of(table.folding, positions)
        return cls(
            table=table,
            positions=positions,
            inputs=inputs[positions],
            y=table.y[positions],
            weights=weights / weights.mean(),
            folding=folding,
            folds=folding.folds(seed),
            remarks=tuple(remarks),
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def fingerprint(self) -> str:
        arrays = (self.inputs, self.y, self.weights, self.folding.units, self.owners)
        return content_id([digest(array.tobytes()) for array in arrays], self.folding.by)

    @cached_property
    def owners(self) -> Array:
        """[input]: the index of the column that it comes from."""
        columns = self.table.encoding.columns
        counts = [column.inputs(np.zeros(1)).shape[1] for column in columns]
        return np.repeat(np.arange(len(columns)), counts)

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
        return 0.0 if self.y.min() >= 0 else -np.inf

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


def _distinct_rows(inputs: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """The rows in an order that depends on their content alone, and their weights.

    Equal rows become one if an input is fine enough to tell all the different rows apart. Without
    such an input, or if they are very many, equal rows may well be separate observations.
    """
    hashes = pd.util.hash_pandas_object(pd.DataFrame(inputs).assign(y=y), index=False).to_numpy()
    _, firsts, original = np.unique(hashes, return_index=True, return_inverse=True)
    if max(MIN_WEIGHTED_ROWS, len(y) / _MAX_COPIES) <= len(firsts) < len(y) and any(
        len(np.unique(column[firsts])) == len(firsts) for column in inputs.T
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
        raise InputError(f"Without the suspect targets, fewer than {MIN_GROUPS} groups are left.")
    if folding.by == "time":  # each fold of the later half needs a time
        most = min(most, len(distinct) // 2)
    return replace(folding, units=units, most=most)
