"""The rows that a model learns from: their inputs, weights and folds, without suspect rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest, generator, random_key
from bdl_assets.models.folds import FOLDS, MIN_GROUPS, MIN_WEIGHTED_ROWS, Folding
from bdl_assets.models.suspects import suspect_rows
from bdl_assets.models.table import Table
from bdl_assets.models.tasks import Task
from bdl_assets.tables.encoding import Encoding, owners, raw_inputs
from bdl_assets.tables.notes import Note

_FEW_ROWS = 1200  # up to here every row counts, and ten folds cost little; beyond, there are five
_SAMPLE_ROWS = 10_000
_MAX_COPIES = 5  # of one row


@dataclass(frozen=True, kw_only=True)
class ModelRows:
    table: Table
    task: Task  # the table's, with what it has learnt from these rows
    positions: Array  # [row]: its index in the table
    encoding: Encoding  # of these rows, as the model keeps it
    values: list[Array]  # each column's, as `Column.read` gives them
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
        inputs, y = inputs[positions], table.y[positions]
        numbers = {
            column.name: table.values[column.name][positions]
            for column in table.encoding.columns
            if column.kind == "number"
        }
        suspect, suspect_notes = suspect_rows(
            numbers,
            table.target,
            y,
            table.rows[positions],
            lambda sound: table.task.far_targets(inputs[sound], y[sound]),
        )
        positions, weights, y = positions[~suspect], weights[~suspect], y[~suspect]
        values = [each[positions] for each in table.values.values()]
        columns = [c.summarised(v) for c, v in zip(table.encoding.columns, values, strict=True)]
        inputs = raw_inputs(columns, values)
        task, task_notes = table.task.of_rows(inputs, y)
        folding = _folding_of(table.folding, positions)
        if (strata := task.strata(y)) is not None:
            folding = _stratified(folding, strata)
        folds = folding.folds(seed)
        if folding.by == "rows" and strata is None:
            # The order is random already. Cut into runs, one changed row moves few others.
            folds = folding.units * folding.count // len(positions)
        return cls(
            table=table,
            task=task,
            positions=positions,
            encoding=Encoding.learn(columns, values, smooth=True)[0],
            values=values,
            inputs=inputs,
            y=y,
            weights=weights / weights.mean(),
            folding=folding,
            folds=folds,
            remarks=(*remarks, *suspect_notes, *task_notes),
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def fingerprint(self) -> str:
        arrays = (self.inputs, self.y, self.weights, self.folding.units, self.owners)
        return content_id(
            [digest(array.tobytes()) for array in arrays], self.folding.by, len(self.task.classes)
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


def calibration_masses(weights: Array, units: Array) -> Array:
    """Each row's mass in a calibration. They add up to the effective number of units.

    A unit is a row or a group. It counts by its rows' mean weight, however many rows it has.
    """
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    masses = weights / sizes[unit]
    by_unit = np.bincount(unit, masses)
    return masses * by_unit.sum() / np.square(by_unit).sum()  # Kish's effective sample size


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
