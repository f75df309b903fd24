"""One sheet of experiments: rows with a result have been run, and the others are candidates."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from bdl_assets.core import formatting
from bdl_assets.core.errors import InputError
from bdl_assets.models.folds import FOLDS
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.suggestions import advice
from bdl_assets.models.suggestions.advice import Suggestions, Tried
from bdl_assets.models.suggestions.sides import Sides
from bdl_assets.models.table import prepare, resolve_roles
from bdl_assets.models.tasks import NumberTask
from bdl_assets.tables import notes
from bdl_assets.tables.files import Sheet
from bdl_assets.tables.header import match
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import (
    Goal,
    Reading,
    Roles,
    TableError,
    TooLittleToLearnError,
    Wording,
)
from bdl_assets.tables.values import Cells

_OTHER_FILE = Wording(python="another table", flags="--candidates", keys="candidates")


@dataclass(frozen=True)
class Campaign:
    sheet: Sheet
    roles: Roles
    y: pd.Series  # the results, under their row numbers
    candidates: pd.DataFrame  # as they are written, under their row numbers
    sides: Sides
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, sheet: Sheet, roles: Roles, others: Sheet | None = None) -> Self:
        """With `others`, those are the candidates, except any that have a result."""
        roles = resolve_roles(roles, sheet.cells)
        cells = _cells(sheet, roles)
        source, y = _cells(others, roles) if others else cells, _results(cells, roles.target)
        target = match(roles.target, source.frame)
        unrun = source.frame.drop(index=_results(source, target).index if target else [])
        if unrun.empty and others:
            raise InputError("there are no candidates: the other file has no row without a result.")
        if unrun.empty:
            cause = f"there are no candidates: no row has an empty {roles.target!r}."
            raise TableError(cause, " Add such rows, or give them in ", _OTHER_FILE, ".")
        inputs = cells.frame.loc[y.index].drop(columns=roles.target)
        sides = Sides.of(replace(cells, frame=inputs), replace(source, frame=unrun))
        if (filled := sides.filled_candidates()).empty:
            cause = "the candidates have none of the table's inputs."
            raise TableError(cause, suggests_misreading=True)
        remarks = [notes.column_set_aside(*each) for each in sides.unusable.items()]
        remarks += map(notes.of_file, others.notes if others else ())
        if blank := len(unrun) - len(filled):
            sentence = (
                f"Candidates without any input are left out: {formatting.count(blank, 'row')}."
            )
            remarks.append(Note.of(sentence, matters=True))

        def kept(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in names if name in filled)

        return cls(
            sheet,
            Roles(roles.target, category=kept(roles.category), keep_case=kept(roles.keep_case)),
            y,
            (others or sheet).cells.loc[filled.index],
            replace(sides, candidates=replace(source, frame=filled)),
            (
                *remarks,
                *notes.decimal_notes(cells),
                *(notes.decimal_notes(source) if others else ()),
            ),
        )

    def check(self, count: int) -> None:
        advice.check_request("explore", count, len(self.candidates))

    def suggest(self, goal: Goal, count: int, seed: int, threads: int) -> Suggestions:
        # Checking a sheet needs no engine.
        from bdl_assets.models.fit.candidates import Search
        from bdl_assets.models.fit.search import LocalTrainer, fit_model

        advice.check_request(goal, count, len(self.candidates))
        if self.y.nunique() < 2:
            return self._spread(count, seed)
        tried, unrun = self.sides.results, self.sides.candidates
        frame, roles = tried.frame.copy(), replace(self.roles, task="regression")
        frame[roles.target] = self.y
        try:
            table = prepare(frame, self._reading(tried), roles, self.sheet.notes)
        except TooLittleToLearnError:
            return self._spread(count, seed)
        rows = ModelRows.of(table, seed)
        found = fit_model(Search.of_default_recipes(rows, seed, 1.0), LocalTrainer(threads))
        results = Tried.of(frame, rows, found.held_out)
        new = found.model.read(unrun.frame, self._reading(unrun), labelled=False)
        suggestions = advice.advise(found.model, results, new, self.sides, goal, count, seed)
        return replace(
            suggestions,
            predictions=suggestions.predictions.set_axis(self.candidates.index),
            notes=(*self.notes, *rows.remarks),
        )

    def _reading(self, cells: Cells) -> Reading:
        """With the decimal mark that the whole of a file has shown."""
        return replace(self.sheet.reading, decimal="," if cells.decimal == "," else ".")

    def _spread(self, count: int, seed: int) -> Suggestions:
        if len(self.y) < FOLDS:
            found = formatting.count(len(self.y), "result")
            cause = f"The table has {found} and a model needs {FOLDS}"
        elif self.y.nunique() == 1:
            cause = "All results are the same"
        else:
            cause = "No input tells the results apart yet"
        places = self.sides.places(self.roles.category, self.roles.keep_case)
        return Suggestions(
            advice.spread(places, len(self.y), count, seed),
            pd.DataFrame(index=self.candidates.index),
            f"{cause}, so this batch is only spread over the candidates.",
            notes=(*map(notes.of_file, self.sheet.notes), *self.notes),
        )


def _cells(sheet: Sheet, roles: Roles) -> Cells:
    frame = sheet.cells.drop(columns=[*filter(None, (match(n, sheet.cells) for n in roles.drop))])
    codes = filter(None, (match(name, frame) for name in roles.category))
    return Cells.of(frame.astype(dict.fromkeys(codes, "category")), sheet.reading)


def _results(cells: Cells, target: str) -> pd.Series:
    if (written := cells.written(target)).empty:
        return pd.Series([], cells.frame.index[:0], float)
    if cells.kind(target) == "category":
        raise TableError(
            f"the target {target!r} holds classes, such as {written.iloc[0][:40]!r}."
            " Suggestions need a number, such as a yield, or 1 and 0."
        )
    return NumberTask.read(cells, Roles(target)).set_axis(cells.frame.index).dropna()
