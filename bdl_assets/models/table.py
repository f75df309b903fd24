"""A user's table, encoded and ready for training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count
from bdl_assets.core.identity import changed_fields, digest
from bdl_assets.models.column_choice import ColumnChooser
from bdl_assets.models.folds import FOLDS, MIN_WEIGHTED_ROWS, Folding
from bdl_assets.models.tasks import Task, choose_task
from bdl_assets.tables import notes
from bdl_assets.tables.categories import merged_spellings
from bdl_assets.tables.columns import (
    CategoryColumn,
    Column,
    ExposureColumn,
    NumberColumn,
    UnusableColumnError,
    learn_column,
)
from bdl_assets.tables.encoding import Encoding, raw_inputs
from bdl_assets.tables.files import blaming_file, read_cells
from bdl_assets.tables.header import find_column, find_option_column, match
from bdl_assets.tables.limits import check_encoded_size, check_size
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import (
    Reading,
    Roles,
    TableError,
    TooLittleToLearnError,
    Wording,
    fold_column,
)
from bdl_assets.tables.values import Cells


@dataclass(frozen=True, kw_only=True)
class Table:
    """The rows of a table that have a target."""

    target: str
    offered: tuple[str, ...]  # the candidate inputs, including those that were set aside
    y: Array  # [row]: as the task reads them
    weight_column: str | None = None
    task: Task
    weights: Array | None = None  # [row], all above 0
    rows: Array  # [row]: each row's number in the file, from 1
    values: dict[str, Array]  # of each column that is an input, as `Column.read` gives them
    columns: tuple[Column, ...]
    folding: Folding
    decimal: str
    na: tuple[str, ...]
    remarks: tuple[Note, ...]  # how it was read
    hashed_notes: tuple[str, ...]

    @cached_property
    def encoding(self) -> Encoding:
        """That of a sweep. A model learns its own, with effects."""
        return Encoding.learn(self.columns, raw_inputs(self.columns, list(self.values.values())))

    @cached_property
    def x(self) -> Array:
        """A sweep's standardised inputs, [row, input]."""
        return self.encoding.standardised(raw_inputs(self.columns, list(self.values.values())))

    @property
    def notes(self) -> tuple[str, ...]:
        """The remarks as the command line words them."""
        return tuple(remark.text.flags for remark in self.remarks)

    @property
    def description(self) -> tuple[object, ...]:
        """What a model and its report depend on, besides the encoded rows. Ids hash it."""
        return (
            self.target,
            self.offered,
            [{"kind": each.kind} | changed_fields(each) for each in self.columns],
            self.folding.column,
            self.decimal,
            self.na,
            self.hashed_notes,
            digest(self.rows.tobytes()),
        )


def read_table(path: Path, reading: Reading, roles: Roles, *, for_sweep: bool = False) -> Table:
    with blaming_file(path):
        sheet = read_cells(path, reading)
        return prepare(sheet.cells, sheet.reading, roles, sheet.notes, for_sweep=for_sweep)


def prepare(
    frame: pd.DataFrame,
    reading: Reading,
    roles: Roles,
    file_notes: tuple[str, ...] = (),
    *,
    for_sweep: bool = False,
) -> Table:
    """Reads the rows that have a target. Errors name a row by the frame's index.

    A sweep learns nothing from the target before its folds, so it takes no large category or text.
    """
    check_size(*frame.shape)
    roles = resolve_roles(roles, frame)
    not_inputs = (roles.target, roles.group, roles.weight)
    offered = [name for name in frame if name not in (*not_inputs, *roles.drop)]
    used = [match(name, frame) for name in (*offered, *not_inputs, roles.time) if name is not None]
    frame = frame[[name for name in frame if name in used]]
    frame = frame.astype(dict.fromkeys(set(roles.category) & set(used), "category"))
    cells = Cells.of(frame, reading)

    task_type = choose_task(cells, roles)
    targets = task_type.read(cells, roles)
    has_target = targets.notna().to_numpy()
    _check_rows(has_target.sum(), roles.target, FOLDS)
    weights = read_weights(cells, roles.weight, has_target) if roles.weight else None
    kept = has_target if weights is None else has_target & (weights > 0)
    cells, rows = replace(cells, frame=cells.frame[kept]), np.flatnonzero(kept) + 1
    task, y = task_type.learn(targets[kept], roles.target)
    _check_rows(len(y), roles.target, MIN_WEIGHTED_ROWS)
    if task.classes:  # one whose weights are all 0 keeps its place
        task, y = task_type.learn(targets[has_target], roles.target)
        y = y[kept[has_target]]

    remarks = [
        notes.rows_read(has_target),
        *map(notes.of_file, file_notes),
        *notes.decimal_notes(cells),
    ]
    if weightless := has_target.sum() - kept.sum():
        remarks.append(Note.of(f"{weightless:,} with a weight of 0 are left out."))
    remarks += notes.duration_notes(cells, roles.target)
    chooser = ColumnChooser(cells, task.responses(y, np.ones(len(y)))[0], offered)
    column: Column
    columns: list[Column] = []
    values: dict[str, Array] = {}
    for name in offered:
        try:
            if name == roles.exposure:
                column, values[name] = ExposureColumn.learn(cells, name, False)
            elif for_sweep:
                column, values[name] = learn_column(cells, name, name in roles.keep_case)
            else:
                column, values[name] = chooser.learn(
                    name, name in roles.keep_case, name != roles.time
                )
        except UnusableColumnError as reason:
            remarks.append(notes.column_set_aside(name, str(reason)))
            if cells.categories(name).nunique() == 1:  # merging may have made it constant
                remarks += notes.merge_warnings(cells, name, name in roles.keep_case)
            continue
        columns.append(column)
        if isinstance(column, NumberColumn):
            is_time_column = name == roles.time
            remarks += notes.input_notes(column, values[name], rows, is_time_column)
        remarks += _reading_notes(cells, column, values[name])
    if roles.group:
        remarks += notes.group_warnings(cells, roles.group, roles.group in roles.keep_case)
    numeric = {column.name: values[column.name] for column in columns if column.kind == "number"}
    remarks += task.notes(cells, roles, y, numeric)
    if not columns:
        reasons = [Wording.join(" ", remark.text) for remark in remarks]
        raise TooLittleToLearnError(
            f"no column is left to predict {roles.target!r} from.", *reasons
        )

    kept_as = columns if for_sweep else [c.summarised(values[c.name]) for c in columns]
    check_encoded_size(len(y), sum(column.width for column in kept_as))
    return Table(
        target=roles.target,
        offered=tuple(offered),
        y=y,
        task=task,
        weight_column=roles.weight,
        weights=None if weights is None else weights[kept],
        rows=rows,
        values=values,
        columns=tuple(columns),
        folding=_folding(cells, roles),
        decimal=cells.decimal,
        na=reading.na,
        remarks=tuple(remark for remark in remarks if remark.shown),
        hashed_notes=tuple(remark.text.flags for remark in remarks if remark.hashed),
    )


def resolve_roles(roles: Roles, frame: pd.DataFrame) -> Roles:
    """Returns the roles with each column's name spelt as in the table."""
    roles = Roles(
        target=find_column(roles.target, frame, "the target"),
        drop=tuple(find_option_column(name, frame, "drop") for name in roles.drop),
        group=None if roles.group is None else find_option_column(roles.group, frame, "group"),
        time=None if roles.time is None else find_option_column(roles.time, frame, "time"),
        category=tuple(find_option_column(name, frame, "category") for name in roles.category),
        keep_case=tuple(find_column(name, frame, "to keep its case,") for name in roles.keep_case),
        weight=None if roles.weight is None else find_column(roles.weight, frame, "the weight"),
        task=roles.task,
        exposure=roles.exposure and find_column(roles.exposure, frame, "the exposure"),
    )
    if roles.exposure in (roles.target, roles.group or "", roles.weight or "", *roles.drop):
        raise TableError(
            f"{roles.exposure!r} holds the exposure, and cannot have another role too."
        )
    if roles.exposure and roles.task == "classification":
        raise TableError("an exposure is for a count or an amount, and not for classes.")
    if roles.weight in (roles.target, roles.group or "", roles.time or ""):
        raise TableError(f"{roles.weight!r} holds the weights, and cannot have another role too.")
    if roles.target in (*roles.drop, roles.group, roles.time):
        raise TableError(
            f"the target {roles.target!r} cannot also be ",
            Wording(
                python="dropped, or serve as groups= or times=.",
                flags="--drop, --group or --time.",
                keys="named by drop, group or time.",
            ),
        )
    if roles.group and roles.time:
        raise TableError(
            Wording(python="groups= and times=", flags="--group and --time", keys="group and time"),
            " are two ways to split the rows. Give one.",
        )
    return roles


def _reading_notes(cells: Cells, column: Column, values: Array) -> Iterator[Note]:
    if isinstance(column, CategoryColumn):
        yield from notes.merge_warnings(cells, column.name, column.keep_case)
        if column.keep_case and merged_spellings(cells.text(column.name), keep_case=False):
            yield Note.on_reading(f"In {column.name!r}, letter case tells categories apart.")
    elif column.kind == "date":
        yield from notes.date_notes(cells, column.name, values)
    elif column.kind == "number":
        yield from notes.duration_notes(cells, column.name)


def read_weights(cells: Cells, name: str, has_target: Array) -> Array:
    subject = Wording(python="sample_weight", flags=f"the weight {name!r}", keys=f"weight {name!r}")
    if cells.kind(name) != "number":
        raise TableError(subject, " must hold numbers.")
    weights = cells.values(name, "number")
    if (wrong := has_target & ~(weights >= 0)).any():
        weight, row = weights[wrong][0], cells.frame.index[wrong.argmax()]
        content = "missing" if np.isnan(weight) else f"{weight:g}"
        raise TableError(subject, f" is {content} in row {row}, and must be 0 or more.")
    if not weights[has_target].any():
        raise TableError(subject, " is zero in every row.")
    return weights


def _check_rows(rows: int, name: str, least: int) -> None:
    if rows < least:
        raise TooLittleToLearnError(
            f"too few rows: the target {name!r} has {count(rows, 'sample')},"
            f" and {least} are needed."
        )


def _folding(cells: Cells, roles: Roles) -> Folding:
    if roles.group:
        labels = cells.categories(roles.group, roles.group in roles.keep_case)
        _check_none_missing(cells, roles.group, "groups=", (labels == "").to_numpy(bool))
        return Folding.by_group(roles.group, pd.factorize(labels)[0])
    if roles.time:
        if (kind := cells.kind(roles.time)) == "category":
            raise TableError(
                fold_column("time", roles.time), " holds text, and neither dates nor numbers."
            )
        times = cells.values(roles.time, kind)
        _check_none_missing(cells, roles.time, "times=", np.isnan(times))
        return Folding.by_time(roles.time, times)
    return Folding(by="rows", column=None, units=np.arange(len(cells.frame)))


def _check_none_missing(cells: Cells, name: str, argument: str, missing: Array) -> None:
    if missing.any():
        row = cells.frame.index[missing.argmax()]
        raise TableError(
            Wording(python=argument, flags=repr(name), keys=repr(name)),
            f" decides each row's fold, but it is missing in row {row}.",
        )
