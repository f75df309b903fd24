"""A user's table, ready to learn from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, starmap
from pathlib import Path

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest
from bdl_assets.tables import notes
from bdl_assets.tables.columns import describe
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.files import read_cells
from bdl_assets.tables.folds import FOLDS, Folding
from bdl_assets.tables.header import LAYOUT_HINT, find_column, match
from bdl_assets.tables.limits import check_size
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.values import Cells


@dataclass(frozen=True)
class Table:
    """The rows that have a target."""

    target: str
    offered: tuple[str, ...]  # the columns that could have been inputs
    x: Array
    y: Array
    rows: Array  # their numbers in the file
    values: dict[str, Array]  # of each column that is an input, as `Column.read` gives them
    encoding: Encoding
    folding: Folding
    decimal: str
    na: tuple[str, ...]
    notes: tuple[str, ...]  # what the user should know of how it was read

    @property
    def description(self) -> tuple[object, ...]:
        """What a model and its report depend on, beside the encoded rows."""
        read = (self.decimal, self.na, self.notes, digest(self.rows.tobytes()))
        return self.target, self.offered, self.encoding.columns, self.folding.column, *read


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_table(path: Path, reading: Reading, roles: Roles) -> Table:
    with naming(path):
        return prepare(read_cells(path, reading), reading, roles, LAYOUT_HINT)


def prepare(frame: pd.DataFrame, reading: Reading, roles: Roles, hint: str = "") -> Table:
    check_size(*frame.shape)
    roles = _found(roles, frame, hint)
    inputs = [name for name in frame if name not in (roles.target, roles.group, *roles.drop)]
    used = [match(name, frame) for name in (*inputs, roles.target, roles.group, roles.time) if name]
    frame = frame[[name for name in frame if name in used]]
    cells = Cells.of(
        frame.astype(dict.fromkeys(set(roles.category) & set(used), "category")), reading
    )
    y = _target(cells, roles.target, hint)
    known = ~np.isnan(y)
    rows, said = np.flatnonzero(known) + 1, [notes.of_rows(known)]
    cells, y = replace(cells, frame=cells.frame[known]), y[known]
    columns, values = [], {}
    for name in inputs:
        described = describe(cells, name)
        if isinstance(described, str):
            said.append(f"{name!r} is set aside: {described}.")
            continue
        column, values[name] = described
        columns.append(column)
        said += notes.of_input(column, values[name], rows, orders_rows=name == roles.time)
    numbers = {roles.target: y} | {c.name: values[c.name] for c in columns if c.kind == "number"}
    said += islice(chain.from_iterable(starmap(notes.of_placeholder, numbers.items())), 3)
    said += notes.of_total(y)
    if not columns:
        raise InputError(f"no column is left to predict {roles.target!r} from. {' '.join(said)}")
    encoding, x = Encoding.learn(columns, list(values.values()))
    folding = _folding(cells, roles)
    return Table(
        *(roles.target, tuple(inputs), x, y, rows, values),
        *(encoding, folding, cells.decimal, reading.na, tuple(said)),
    )


def _found(roles: Roles, frame: pd.DataFrame, hint: str) -> Roles:
    def find(name: str | None, flag: str) -> str | None:
        return None if name is None else find_column(name, frame, flag)

    found = Roles(
        find_column(roles.target, frame, "the target", hint),
        tuple(find_column(name, frame, "--drop") for name in roles.drop),
        find(roles.group, "--group"),
        find(roles.time, "--time"),
        tuple(find_column(name, frame, "--category") for name in roles.category),
    )
    if found.target in (*found.drop, found.group, found.time):
        raise InputError(f"the target {found.target!r} cannot also be --drop, --group or --time.")
    if found.group and found.time:
        raise InputError("--group and --time are two ways to split the rows. Give one.")
    return found


def _target(cells: Cells, name: str, hint: str) -> Array:
    if (kind := cells.kind(name)) != "number":
        example = next(filter(None, cells.categories(name)), "")[:40]
        what = f"{'text' if kind == 'category' else f'{kind}s'}, such as {example!r}"
        said = f"the target {name!r} holds {what if example else 'nothing'}, and must hold numbers."
        raise InputError(f"{said} {hint}".strip())
    y = cells.values(name, "number")
    known = y[~np.isnan(y)]
    if len(known) < FOLDS:
        raise InputError(
            f"too few rows: the target {name!r} has {len(known)} sample(s), and {FOLDS} are needed."
        )
    if not known.std() > 1e-14 * np.abs(known).max():
        raise InputError(f"the target {name!r} is constant: it is {known[0]:g} in every row.")
    return y


def _folding(cells: Cells, roles: Roles) -> Folding:
    if roles.group:
        labels = cells.categories(roles.group)
        _require_all(cells, roles.group, (labels == "").to_numpy(bool))
        return Folding.by_group(roles.group, pd.factorize(labels)[0])
    if roles.time:
        if (kind := cells.kind(roles.time)) == "category":
            raise InputError(f"--time {roles.time!r} holds text, and neither dates nor numbers.")
        times = cells.values(roles.time, kind)
        _require_all(cells, roles.time, np.isnan(times))
        return Folding.by_time(roles.time, times)
    return Folding("rows", None, np.arange(len(cells.frame)))


def _require_all(cells: Cells, name: str, missing: Array) -> None:
    if missing.any():
        row = cells.frame.index[missing.argmax()]
        raise InputError(f"{name!r} decides each row's fold, but it is missing in row {row}.")
