"""One sheet of experiments: rows with a result have been run, and the others are candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from bdl_assets.core import formatting
from bdl_assets.core.errors import InputError
from bdl_assets.models.folds import FOLDS
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.suggestions import advice
from bdl_assets.models.suggestions.advice import Results, Suggestions
from bdl_assets.models.suggestions.places import counts_rows
from bdl_assets.models.table import prepare, resolve_roles
from bdl_assets.models.tasks import NumberTask
from bdl_assets.tables import notes
from bdl_assets.tables.files import Sheet
from bdl_assets.tables.header import match
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Goal, Roles, TableError, TooLittleToLearnError, Wording
from bdl_assets.tables.values import Cells

_OTHER_FILE = Wording(python="another table", flags="--candidates", keys="candidates")


@dataclass(frozen=True)
class Campaign:
    sheet: Sheet
    roles: Roles
    y: pd.Series  # the results, under their row numbers
    candidates: pd.DataFrame  # as they are written, under their row numbers
    source: Sheet  # of the candidates
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, sheet: Sheet, roles: Roles, others: Sheet | None = None) -> Self:
        """With `others`, those are the candidates, except any that have a result."""
        roles = replace(resolve_roles(roles, sheet.cells), task="regression")
        y, source = _results(sheet, roles.target, roles.drop), others or sheet
        target = match(roles.target, source.cells)
        candidates = source.cells.drop(
            index=_results(source, target, roles.drop).index if target else []
        )
        if candidates.empty and others:
            raise InputError("there are no candidates: the other file has no row without a result.")
        if candidates.empty:
            raise TableError(
                f"there are no candidates: no row has an empty {roles.target!r}."
                " Add such rows, or give them in ",
                _OTHER_FILE,
                ".",
            )
        set_aside = dict(_unusable(sheet, source, candidates, roles))
        roles = replace(roles, drop=(*roles.drop, *set_aside))
        if not set(sheet.cells) - {roles.target, *roles.drop}:
            cause = "the candidates have none of the table's inputs."
            raise TableError(cause, suggests_misreading=True)
        remarks = [notes.column_set_aside(*each) for each in set_aside.items()]
        return cls(sheet, roles, y, candidates, source, tuple(remarks))

    def check(self, count: int) -> None:
        advice.check_request("explore", count, len(self.candidates))

    def suggest(self, goal: Goal, count: int, seed: int, threads: int) -> Suggestions:
        # Checking a sheet needs no engine.
        from bdl_assets.models.fit.candidates import Search
        from bdl_assets.models.fit.search import LocalTrainer, fit_model

        advice.check_request(goal, count, len(self.candidates))
        sheet, roles = self.sheet, self.roles
        frame = sheet.cells.astype(dict.fromkeys(roles.category, "category"))
        try:
            if self.y.nunique() < 2:
                raise TooLittleToLearnError()
            # The candidates may show which decimal mark the file has.
            decimal = Cells.of(frame.drop(columns=list(roles.drop)), sheet.reading).decimal
            reading = replace(sheet.reading, decimal="," if decimal == "," else ".")
            table = prepare(frame := frame.loc[self.y.index], reading, roles, sheet.notes)
        except TooLittleToLearnError:
            return self._spread(frame.loc[self.y.index], count, seed)
        rows = ModelRows.of(table, seed)
        found = fit_model(Search.of_default_recipes(rows, seed, 1.0), LocalTrainer(threads))
        results = Results.of(frame, rows, found.held_out)
        new = found.model.read(self.candidates, self.source.reading, labelled=False)
        places = advice.places_of(results, self.candidates, sheet.reading, found.model)
        suggestions = advice.advise(found.model, results, new, places, goal, count, seed)
        return replace(
            suggestions,
            predictions=suggestions.predictions.set_axis(self.candidates.index),
            notes=(*self.notes, *rows.remarks),
        )

    def _spread(self, frame: pd.DataFrame, count: int, seed: int) -> Suggestions:
        results = Results.without_values(frame.drop(columns=[self.roles.target, *self.roles.drop]))
        reading, cased = self.sheet.reading, self.roles.keep_case
        places = advice.places_of(results, self.candidates, reading, None, cased)
        if len(self.y) < FOLDS:
            found = formatting.count(len(self.y), "result")
            cause = f"The table has {found} and a model needs {FOLDS}"
        elif self.y.nunique() == 1:
            cause = "All results are the same"
        else:
            cause = "No input tells the results apart yet"
        return Suggestions(
            advice.spread(places, results, count, seed),
            pd.DataFrame(index=self.candidates.index),
            f"{cause}, so this batch is only spread over the candidates.",
            notes=(*map(notes.of_file, self.sheet.notes), *self.notes),
        )


def _unusable(
    sheet: Sheet, source: Sheet, candidates: pd.DataFrame, roles: Roles
) -> Iterator[tuple[str, str]]:
    """The columns that cannot guide the choice, with the reason."""
    offered = [name for name in sheet.cells if name not in (roles.target, *roles.drop)]
    found = {name: own for name in offered if (own := match(name, candidates))}
    cells = Cells.of(source.cells[list(found.values())], source.reading)
    unrun = replace(cells, frame=candidates)
    for name in offered:
        if name not in found or unrun.is_empty(found[name]):  # as a purity that is measured later
            yield name, "no candidate has a value in it"
        elif name not in roles.category and counts_rows(cells, found[name]):
            yield name, "it only numbers the rows"


def _results(sheet: Sheet, target: str, drop: tuple[str, ...] = ()) -> pd.Series:
    cells = Cells.of(sheet.cells.drop(columns=list(drop), errors="ignore"), sheet.reading)
    if cells.written(target).empty:
        return pd.Series([], sheet.cells.index[:0], float)
    if cells.kind(target) == "category":
        raise TableError(
            f"the target {target!r} holds classes, such as {cells.written(target).iloc[0][:40]!r}."
            " Suggestions need a number, such as a yield, or 1 and 0."
        )
    return NumberTask.read(cells, Roles(target)).set_axis(sheet.cells.index).dropna()
