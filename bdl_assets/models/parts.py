"""A file's rows as a model reads them, part by part, so that memory does not grow with the file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.model import Model, NewRows
from bdl_assets.tables.files import PartsReader
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.notes import MAX_COUNTED, CellWarning, decimal_notes, unseen_categories
from bdl_assets.tables.survey import Survey
from bdl_assets.tables.values import Cells


@dataclass(frozen=True)
class Part:
    rows: NewRows
    kept: pd.DataFrame  # the columns to keep, as they are written
    groups: Array | None  # a hash of each row's group, if the file has the model's group column
    is_last: bool


class FileRows:
    """It surveys the file at once. `warnings` are complete when the last part has been given."""

    def __init__(self, model: Model, table: PartsReader, keep: Sequence[str]) -> None:
        self._model, self._table, reading = model, table, table.reading.with_na(model.na)
        for number, part in enumerate(table):
            if not number:
                self._keep = [*dict.fromkeys(find_column(name, part, "to keep,") for name in keep)]
                self._survey = Survey(self._inputs_in(part), self._keep, reading.na)
            self._survey.add(part)
        marked = Cells.of(self._survey.marked, table.reading, model.decimal)
        self._reading = replace(table.reading, decimal="," if marked.decimal == "," else ".")
        self._sentences = dict.fromkeys(note.text.flags for note in decimal_notes(marked))
        self._first: dict[str, str] = {}  # by column
        self._unseen_rows: Counter[str] = Counter()
        self._unseen: dict[str, pd.Series] = {}

    @property
    def examples(self) -> pd.DataFrame:
        """Rows that show the types of the columns to keep, and how finely to write them."""
        return self._survey.witnesses[self._keep]

    @property
    def warnings(self) -> list[str]:
        of_columns = self._first | {
            name: unseen_categories(name, self._unseen_rows[name], cells)
            for name, cells in self._unseen.items()
        }
        in_order = [of_columns[name] for name in self._survey.inputs if name in of_columns]
        return [*self._sentences, *in_order]

    def __iter__(self) -> Iterator[Part]:
        model, done = self._model, 0
        for part in self._table:
            done += len(part)
            frame, place = self._survey.beside_witnesses(part)
            warnings: list[str] = []
            rows = model.read(frame, self._reading, warnings.append)
            for warning in warnings:
                self._count(warning, part.index)
            group = match(model.reference.group_column or "", part) if model.reference else None
            groups = pd.util.hash_pandas_object(part[group], index=False) if group else None
            yield Part(
                rows=_sliced(rows, place),
                kept=part[self._keep].reset_index(drop=True),
                groups=None if groups is None else groups.to_numpy(),
                is_last=done == self._survey.rows,
            )
        if done != self._survey.rows:
            raise InputError("it changed while it was read. Try again once it is complete.")

    def _inputs_in(self, part: pd.DataFrame) -> list[str]:
        columns = self._model.encoding.columns
        names = {find_column(column.name, part, "the model's input") for column in columns}
        return [name for name in part if name in (*names, match(self._model.target, part))]

    def _count(self, warning: str, numbers: pd.Index) -> None:
        """A warning without cells is the same in every part."""
        if not isinstance(warning, CellWarning):
            self._sentences[warning] = None
        elif len(cells := warning.cells[warning.cells.index.isin(numbers)]):  # not the witnesses
            name = cells.name
            self._first.setdefault(name, warning)
            if warning.are_categories:
                self._unseen_rows[name] += len(cells)
                joined = pd.concat([self._unseen.get(name), cells])
                self._unseen[name] = joined.drop_duplicates().head(MAX_COUNTED + 1)


def _sliced(rows: NewRows, place: slice) -> NewRows:
    return replace(
        rows,
        values=[each[place] for each in rows.values],
        inputs=rows.inputs[place],
        y=None if rows.y is None else rows.y[place],
        new_levels=rows.new_levels[place],
    )
