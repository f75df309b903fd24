"""The rows that a model learns from: their inputs, weights and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count
from bdl_assets.core.identity import content_id, digest, generator
from bdl_assets.models.effects import Effects
from bdl_assets.models.folds import FOLDS, Folding
from bdl_assets.models.repeats import Arranged, arranged
from bdl_assets.models.table import Table
from bdl_assets.models.tasks import Task
from bdl_assets.tables.columns import Column, ExposureColumn
from bdl_assets.tables.disclosure import are_uneven, evenly_by_weight
from bdl_assets.tables.encoding import Encoding, learnt_inputs, owners, raw_inputs
from bdl_assets.tables.notes import Note, lone_warning
from bdl_assets.tables.outliers import lone_values

_FEW_ROWS = 1200  # up to here every row counts, and ten folds cost little; beyond, there are five
_SAMPLE_ROWS = 10_000
_MAX_WARNINGS = 5


@dataclass(frozen=True, kw_only=True)
class ModelRows:
    table: Table
    task: Task  # the table's, with what it has learnt from these rows
    positions: Array  # [row]: its index in the table
    encoding: Encoding  # of these rows, as the model keeps it
    values: list[Array]  # each column's, as `Column.read` gives them
    inputs: Array  # [row, input], not standardised; no effect has seen its row's fold
    effects_by_fold: list[Array]  # as `Effects.by_fold`
    y: Array  # to learn from: a lone value is bounded
    observed: Array  # to be scored on
    weights: Array  # their mean is 1
    folding: Folding
    folds: Array  # −1 for a row that is never held out
    remarks: tuple[Note, ...]  # the table's, and those on what was done here

    @classmethod
    def of(cls, table: Table, seed: int) -> Self:
        weights = np.ones(len(table.y)) if table.weights is None else table.weights
        rows = Arranged(np.arange(len(table.y)), weights, table.folding)
        if table.folding.by == "rows":
            rows = arranged(table, weights, seed)
        positions, weights, remarks = rows.positions, rows.weights, list(table.remarks)
        if rows.copies:
            remarks.append(
                Note.on_reading(
                    f"The table has {count(rows.copies, 'repeated row')}. An exact copy adds to the"
                    " weight of its original, so that the two cannot lie in different folds."
                )
            )
        if rows.folding.by == "inputs":
            remarks.append(
                Note.on_reading(
                    f"The rows have {rows.folding.units.max() + 1:,} different inputs. Rows with"
                    " equal inputs stay in one fold, so the errors are those of new inputs."
                )
            )
        values, observed = [each[positions] for each in table.values.values()], table.y[positions]
        columns = [c.summarised(v, weights) for c, v in zip(table.columns, values, strict=True)]
        plain, weights = raw_inputs(columns, values), weights / weights.mean()
        y = table.task.bounded_targets(plain, observed)
        remarks += _lone_warnings(table, positions, y != observed)
        folding = _with_count(rows.folding)
        if (strata := table.task.strata(y)) is not None:
            folding = _stratified(folding, strata)
        folds = folding.folds(seed)
        if folding.by == "rows" and strata is None:
            # The order is random already. Cut into runs, one changed row moves few others.
            folds = folding.units * folding.count // len(positions)
        responses, emphasis = table.task.responses(y, _exposure(columns, values))
        training = [folding.training(folds, fold) for fold in range(folding.count)]
        effects = Effects.learn(
            columns, values, responses, weights * emphasis, folds, training, folding.units
        )
        inputs = raw_inputs(effects.columns, values)
        learnt = learnt_inputs(effects.columns)
        inputs[:, learnt] = effects.held_out
        task, task_notes = table.task.of_rows(np.where(learnt, np.nan, inputs), y)
        return cls(
            table=table,
            task=task,
            positions=positions,
            encoding=Encoding.learn(effects.columns, inputs, smooth=True),
            values=values,
            inputs=inputs,
            effects_by_fold=effects.by_fold,
            y=y,
            observed=observed,
            weights=weights,
            folding=folding,
            folds=folds,
            remarks=(*remarks, *task_notes),
        )

    def inputs_for(self, fold: int | None) -> Array:
        """The inputs while this fold, or none, is held out. No effect has seen the fold."""
        if fold is None or not (learnt := learnt_inputs(self.encoding.columns)).any():
            return self.inputs
        inputs = self.inputs.copy()
        inputs[:, learnt] = self.effects_by_fold[fold]
        return inputs

    @property
    def exposure(self) -> Array:
        return _exposure(self.encoding.columns, self.values)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def fingerprint(self) -> str:
        arrays = (self.inputs, self.observed, self.y, self.weights, self.folding.units, self.owners)
        return content_id(
            [digest(array.tobytes()) for array in arrays], self.folding.by, len(self.task.classes)
        )

    @cached_property
    def owners(self) -> Array:
        """[input]: the index of the column that it comes from."""
        return owners(self.encoding.columns)

    @cached_property
    def held_out(self) -> Array:
        """The indices of the rows that have a fold."""
        return np.flatnonzero(self.folds >= 0)

    @cached_property
    def sample(self) -> Array:
        """The held-out rows that choose and calibrate. More of them would only cost time."""
        return np.sort(generator("sample").permutation(self.held_out)[:_SAMPLE_ROWS])

    @property
    def effective_rows(self) -> float:
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    def drawn(self, count: int, random: np.random.Generator) -> Array:
        """Up to so many rows' indices in random order, as if a weight of k were k copies."""
        order = random.permutation(len(self))
        if not are_uneven(self.weights):
            return order[:count]
        return random.permutation(order[evenly_by_weight(self.weights[order], count)])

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


def _exposure(columns: Sequence[Column], values: list[Array]) -> Array:
    exposures = (v for c, v in zip(columns, values, strict=True) if isinstance(c, ExposureColumn))
    return next(exposures, np.ones(len(values[0])))


def _lone_warnings(table: Table, positions: Array, bounded: Array) -> list[Note]:
    """`bounded` marks the targets that were."""
    warnings, rows = [], table.rows[positions]
    if bounded.any():
        treatment = "Its pull on the model is bounded, and the report's errors count it in full."
        lone = table.y[positions][bounded], rows[bounded]
        warnings.append(lone_warning(table.target, *lone, "what the other rows suggest", treatment))
    for column in (each for each in table.columns if each.kind == "number"):
        if (alone := lone_values(values := table.values[column.name][positions])).any():
            lone, treatment = (values[alone], rows[alone]), "The networks see it clipped."
            warnings.append(lone_warning(column.name, *lone, "its other values", treatment))
    return warnings[:_MAX_WARNINGS]


def calibration_masses(weights: Array, units: Array) -> Array:
    """Each row's mass in a calibration. They add up to the effective number of units.

    A unit is a row or a group. It counts by its rows' mean weight, however many rows it has.
    """
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    masses = weights / sizes[unit]
    by_unit = np.bincount(unit, masses)
    return masses * by_unit.sum() / np.square(by_unit).sum()  # Kish's effective sample size


def _with_count(folding: Folding) -> Folding:
    most = FOLDS if len(folding.units) <= _FEW_ROWS or folding.by == "counts" else FOLDS // 2
    if folding.by == "time":  # each fold of the later half needs a time
        most = min(most, (folding.units.max() + 1) // 2)
    return replace(folding, most=int(most))


def _stratified(folding: Folding, y: Array) -> Folding:
    """A group counts as its commonest class."""
    counts = pd.DataFrame({"unit": folding.units, "y": y}).value_counts(sort=False).sort_index()
    commonest = counts.sort_values(kind="stable").index.to_frame(index=False)
    by_unit = commonest.drop_duplicates("unit", keep="last").sort_values("unit")
    return replace(folding, strata=by_unit["y"].to_numpy())
