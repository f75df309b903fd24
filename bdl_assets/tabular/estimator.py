"""What the regressor and the classifier share: taking tables in, fitting, and saving."""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, time, timedelta
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import narwhals
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator
from sklearn.utils import (
    Tags,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.store.layout import Layout
from bdl_assets.tables.header import match
from bdl_assets.tables.options import Reading, Roles, TaskName
from bdl_assets.tables.table import Table, prepare
from bdl_assets.tables.values import Cells
from bdl_assets.tabular import evaluation, explanation, folder
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.design import search_study
from bdl_assets.tabular.model import Model, NewRows
from bdl_assets.tabular.model_format import from_files, to_files
from bdl_assets.tabular.recipes import check_budget
from bdl_assets.tabular.search import fit_model, train_candidates
from bdl_assets.work.runner import Runner

_PRIVATE = ("_model", "_shared_notes")
_QUOTES_CELLS = re.compile(r" in row \d|dates from|such as|The point of|the spellings")


class TableEstimator(BaseEstimator):
    _task: TaskName
    _model: Any

    def __init__(self, *, budget: float = 1.0, random_state: Any = 0) -> None:
        self.budget = budget
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        keep_case: str | int | Iterable[str | int] = (),
    ) -> Self:
        """Rows that share a value of `groups` stay in one fold. With `times`, folds run forward.

        `sample_weight` says how much each row counts, in training, choice and calibration.
        `keep_case` names the columns in which `AA` and `aa` are two categories. Those of an
        array are numbered from 0.
        """
        for fitted in vars(self).keys() - self.get_params().keys():
            if fitted.endswith("_") or fitted in _PRIVATE:  # so that a failure leaves no mixture
                delattr(self, fitted)
        check_budget(self.budget, "budget")
        name = getattr(y, "name", None)
        cased = [keep_case] if isinstance(keep_case, str | int) else list(keep_case)
        X = _from_any_frame(X)
        if _has_column_names(X) or _holds_text_or_dates(X):
            X = _as_frame(X)
            validate_data(self, X, y, skip_check_array=True)
            if not _has_column_names(X):
                renamed = dict(zip(X.columns, _default_names(X.shape[1]), strict=True))
                cased = [renamed.get(label, label) for label in cased]
                X = X.set_axis(_default_names(X.shape[1]), axis=1)
        else:
            validate_data(self, X, y, skip_check_array=True)
            X = validate_data(self, X, ensure_all_finite="allow-nan")
            X = pd.DataFrame(X, columns=_default_names(X.shape[1]), dtype=float)
        y = self._target(y)
        if sample_weight is not None:
            sample_weight = vector(sample_weight, "sample_weight")
        check_consistent_length(X, y, sample_weight, groups, times)
        frame = X.set_axis(pd.RangeIndex(1, len(X) + 1))
        target = _add_column(frame, name if isinstance(name, str) else "y", y)
        group = None if groups is None else _add_column(frame, "groups", groups)
        when = None if times is None else _add_column(frame, "times", times)
        weight = None if sample_weight is None else _add_column(frame, "weight", sample_weight)
        roles = Roles(
            target=target,
            drop=(when,) if when else (),
            group=group,
            time=when,
            keep_case=tuple(map(str, cased)),
            weight=weight,
            task=self._task,
        )
        study = self._study(self._labelled(prepare(frame, Reading(), roles)))
        self.notes_ = [remark.text.python for remark in study.rows.remarks]
        self._shared_notes = [each.without_cells or each.text.python for each in study.rows.remarks]
        for remark in study.rows.remarks:
            if remark.matters:
                warnings.warn(remark.text.python.removeprefix("Warning: "), stacklevel=2)
        return self._set_model(_fit_study(study))

    def _study(self, table: Table) -> ModelStudy:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        data = {"file": "table"}  # a study must name a file, but this one is never read
        budget = float(self.budget)
        return search_study(table, name="table", title="", seed=int(seed), data=data, budget=budget)

    def _target(self, y: Any) -> Array:
        """y as the table's target column."""
        raise NotImplementedError

    def _labelled(self, table: Table) -> Table:
        return table

    def predict_table(self, X: Any, level: float = 0.9) -> pd.DataFrame:
        """Return the columns that `bdl predict` prints."""
        rows = self._read(X, with_target=True)
        table = self._model.predict(rows, level)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def explain(self, X: Any = None) -> pd.DataFrame:
        """Return each column's importance with its 95% bounds, or the contributions to X's rows.

        A row's contributions and `base` add up to its mean. For a classifier they add up to the
        probability of the second of two classes, or else of the row's `class`.
        """
        check_is_fitted(self)
        model = explanation.explainable(self._model)
        for note in explanation.correlation_notes(model):
            warnings.warn(note, stacklevel=2)
        if X is None:
            return explanation.importance_table(model)
        table = explanation.contributions(model, self._read(X))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> dict[str, Any]:
        """Return what `bdl evaluate --format json` prints for these labelled rows.

        A model that was fitted with weights or groups needs them here too.
        """
        rows = self._read(X)
        check_consistent_length(rows.inputs, y, sample_weight, groups)
        given = {"y": y, "weight": sample_weight, "groups": groups}
        frame = pd.DataFrame(
            {name: _column(each) for name, each in given.items() if each is not None}
        )
        cells = Cells.of(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), Reading())
        rows = replace(rows, y=self._model.read_target(cells, "y"))
        weight, group = (name if name in frame else None for name in ("weight", "groups"))
        sampling = evaluation.Sampling.of(cells, rows, weight, group)
        for doubt in sampling.doubts(self._model):
            warnings.warn(doubt, stacklevel=2)
        return evaluation.evaluate(self._model, rows, sampling)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model in a new or empty folder, or over another model."""
        check_is_fitted(self)
        folder.save(self._model, Path(path))

    def _read(self, X: Any, with_target: bool = False) -> NewRows:
        check_is_fitted(self)
        frame = self._with_fitted_names(_from_any_frame(X))
        if not with_target:
            frame = frame.drop(columns=self._model.target, errors="ignore")
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        messages: list[str] = []
        rows = self._model.read(frame, Reading(), warn=messages.append)
        for message in messages:
            warnings.warn(message, stacklevel=3)
        return rows

    def _with_fitted_names(self, X: Any) -> pd.DataFrame:
        """Columns go by name if both X and the model have names, and otherwise by position."""
        names = list(getattr(self, "feature_names_in_", _default_names(self.n_features_in_)))
        if _has_column_names(X):
            inputs = self._model.encoding.columns
            if hasattr(self, "feature_names_in_") or all(match(each.name, X) for each in inputs):
                return X
            if X.shape[1] == len(names) + 1 and self._model.target in X:
                target = X[self._model.target]
                frame = self._with_fitted_names(X.drop(columns=self._model.target))
                return frame.assign(**{self._model.target: target.array})
        elif not _holds_text_or_dates(X):
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
            return pd.DataFrame(X, columns=names, dtype=float)
        frame = _as_frame(X)
        validate_data(self, frame, reset=False, skip_check_array=True)
        return frame.set_axis(names, axis=1)

    def _set_model(self, model: Model) -> Self:
        self._model, (network, self.ensemble_size_) = model, model.main
        self.width_, self.depth_ = network.width, network.depth
        return self

    def _as_saved(self, model: Model) -> Self:
        self.n_features_in_ = len(model.offered)
        if list(model.offered) != _default_names(len(model.offered)):
            self.feature_names_in_ = np.array(model.offered, object)
        return self._set_model(model)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model in its versioned format, and so names no internal class."""
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model_files"] = to_files(state.pop("_model"))
        if "_shared_notes" in state:
            state["notes_"] = state["_shared_notes"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_model_files" in state:  # a pickle of release 0.1.0 holds `_model` itself
            state["_model"] = from_files(state.pop("_model_files").get, "this pickle")
        if "notes_" in state and "_shared_notes" not in state:  # from release 0.2.0
            state["_shared_notes"] = [n for n in state["notes_"] if not _QUOTES_CELLS.search(n)]
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _fit_study(study: ModelStudy) -> Model:
    """Run the search of `bdl fit`, with a temporary folder in the place of the warehouse."""
    with TemporaryDirectory(prefix="bdl-") as scratch:
        layout, runner = Layout(Path(scratch)), Runner("fused", "cpu")
        train_candidates(study, layout, runner)
        return fit_model(study, layout, runner).model


def vector(numbers: Any, name: str) -> Array:
    try:
        found = np.atleast_1d(np.asarray(numbers, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers.") from error
    if found.ndim > 1:
        raise InputError(f"{name} has the shape {found.shape}; it must be one list of numbers.")
    return found


def _column(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series) else column_or_1d(values, warn=True)


def _has_column_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _holds_text_or_dates(X: Any) -> bool:
    """Whether X is a table that cannot be taken for an array of floats."""
    if isinstance(X, pd.DataFrame):
        return not all(is_numeric_dtype(dtype) for dtype in X.dtypes)
    cells = np.array(X, object) if isinstance(X, list | tuple) else X
    if not isinstance(cells, np.ndarray) or cells.ndim != 2:
        return False
    if cells.dtype != object:
        return cells.dtype.kind in "UTMm"
    return any(isinstance(cell, str | date | time | timedelta) for cell in cells.flat)


def _from_any_frame(X: Any) -> Any:
    """A frame of Polars, Arrow or the like as one of pandas. Anything else stays as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputError("X is a lazy frame. Collect it first, as Polars does with .collect().")
    return frame.to_pandas() if isinstance(frame, narwhals.DataFrame) else X


def _as_frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects()


def _default_names(count: int) -> list[str]:
    return [f"c{i + 1}" for i in range(count)]


def _add_column(frame: pd.DataFrame, name: str, values: Any) -> str:
    """Returns the new column's name, which differs from every input's."""
    while name.casefold() in frame.columns.str.casefold():
        name += "_"
    frame[name] = pd.Series(values).set_axis(frame.index)
    return name
