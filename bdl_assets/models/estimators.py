"""Models of tables as scikit-learn's estimators."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.process_state import WARNING_FILTERS
from bdl_assets.models import joint
from bdl_assets.models.formats import folder, migrations
from bdl_assets.models.formats.exporting import write_onnx
from bdl_assets.models.formats.files import from_files, to_files
from bdl_assets.models.frames import (
    add_column,
    as_column,
    as_frame,
    default_names,
    from_any_frame,
    has_column_names,
    holds_text_or_dates,
    vector,
)
from bdl_assets.models.inspection import contributions, evaluation
from bdl_assets.models.model import Model, NewRows
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.suggestions import advice
from bdl_assets.models.suggestions.sides import Sides
from bdl_assets.models.table import Table, prepare
from bdl_assets.models.tasks import ClassTask
from bdl_assets.nets.cores import threads_for
from bdl_assets.tables.dates import seconds_in
from bdl_assets.tables.header import match
from bdl_assets.tables.options import Goal, Reading, Roles, TaskName
from bdl_assets.tables.values import Cells

_PRIVATE = ("_model", "_shared_notes", "_results")


class TableEstimator(BaseEstimator):
    _task: TaskName
    _model: Model

    def __init__(
        self, *, budget: float = 1.0, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs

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
        # Loading a model and predicting need none of this.
        from bdl_assets.models.fit.candidates import Search
        from bdl_assets.models.fit.recipes import check_budget
        from bdl_assets.models.fit.search import LocalTrainer, fit_model

        for fitted in vars(self).keys() - self.get_params().keys():
            if fitted.endswith("_") or fitted in _PRIVATE:  # so that a failure leaves no mixture
                delattr(self, fitted)
        check_budget(self.budget, "budget")
        threads = threads_for(self.n_jobs)
        with WARNING_FILTERS:
            frame, table = self._table(X, y, sample_weight, groups, times, keep_case)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        rows = ModelRows.of(table, int(seed))
        self.notes_ = [remark.text.python for remark in rows.remarks]
        self._shared_notes = [each.without_cells or each.text.python for each in rows.remarks]
        for remark in rows.remarks:
            if remark.matters:
                warnings.warn(remark.text.python.removeprefix("Warning: "), stacklevel=2)
        search = Search.of_default_recipes(rows, int(seed), float(self.budget))
        found = fit_model(search, LocalTrainer(threads))
        self._remember(frame, rows, found.held_out)
        return self._set_model(found.model)

    def _remember(self, frame: pd.DataFrame, rows: ModelRows, held_out: pd.DataFrame) -> None:
        """Keeps what is needed of the rows while the estimator is in memory."""

    def _table(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, keep_case: Any
    ) -> tuple[pd.DataFrame, Table]:
        name = getattr(y, "name", None)
        cased = [keep_case] if isinstance(keep_case, str | int) else list(keep_case)
        X = from_any_frame(X)
        if has_column_names(X) or holds_text_or_dates(X):
            X = as_frame(X)
            validate_data(self, X, y, skip_check_array=True)
            if not has_column_names(X):
                renamed = dict(zip(X.columns, default_names(X.shape[1]), strict=True))
                cased = [renamed.get(label, label) for label in cased]
                X = X.set_axis(default_names(X.shape[1]), axis=1)
        else:
            validate_data(self, X, y, skip_check_array=True)
            X = validate_data(self, X, ensure_all_finite="allow-nan")
            X = pd.DataFrame(X, columns=default_names(X.shape[1]), dtype=float)
        y = self._target(y)
        if sample_weight is not None:
            sample_weight = vector(sample_weight, "sample_weight")
        check_consistent_length(X, y, sample_weight, groups, times)
        frame = X.set_axis(pd.RangeIndex(1, len(X) + 1))
        target = add_column(frame, name if isinstance(name, str) and name.strip() else "y", y)
        group = None if groups is None else add_column(frame, "groups", groups)
        when = None if times is None else add_column(frame, "times", times)
        weight = None if sample_weight is None else add_column(frame, "weight", sample_weight)
        roles = Roles(
            target=target,
            drop=(when,) if when else (),
            group=group,
            time=when,
            keep_case=tuple(map(str, cased)),
            weight=weight,
            task=self._task,
            exposure=self._exposure(X),
        )
        return frame, self._labelled(prepare(frame, Reading(), roles))

    def _target(self, y: Any) -> Array:
        """y as the table's target column."""
        raise NotImplementedError

    def _exposure(self, X: pd.DataFrame) -> str | None:
        return None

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
        for note in contributions.correlation_notes(self._model):
            warnings.warn(note, stacklevel=2)
        if X is None:
            return contributions.importance_table(self._model)
        table = contributions.contributions(self._model, self._read(X))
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
            {name: as_column(each) for name, each in given.items() if each is not None}
        )
        cells = Cells.of(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), Reading())
        rows = self._model.with_target(rows, cells, "y")
        weight, group = (name if name in frame else None for name in ("weight", "groups"))
        sampling = evaluation.Sampling.of(cells, rows, weight, group)
        for mismatch in sampling.mismatches(self._model):
            warnings.warn(mismatch, stacklevel=2)
        return evaluation.evaluate(self._model, rows, sampling)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model in a new or empty folder, or over another model."""
        check_is_fitted(self)
        folder.save(self._model, Path(path))

    def to_onnx(self, path: str | os.PathLike[str], level: float = 0.9) -> None:
        """Write one file that ONNX Runtime runs alone. Its metadata describes each input.

        Its outputs are `mean`, and `lower` and `upper` at `level`; or `class` and `probabilities`.
        """
        check_is_fitted(self)
        write_onnx(self._model, Path(path), level)

    def _read(self, X: Any, with_target: bool = False) -> NewRows:
        check_is_fitted(self)
        messages: list[str] = []
        with WARNING_FILTERS:
            frame = self._with_fitted_names(from_any_frame(X))
            frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
            rows = self._model.read(frame, Reading(), messages.append, labelled=with_target)
            for message in messages:
                warnings.warn(message, stacklevel=3)
        return rows

    def _with_fitted_names(self, X: Any) -> pd.DataFrame:
        """Columns go by name if both X and the model have names, and otherwise by position."""
        names = list(
            self._model.offered
        )  # a wrapper such as shap may overwrite `feature_names_in_`
        if has_column_names(X):
            inputs = self._model.encoding.columns
            if hasattr(self, "feature_names_in_") or all(match(each.name, X) for each in inputs):
                return X
            if X.shape[1] == len(names) + 1 and self._model.target in X:
                target = X[self._model.target]
                frame = self._with_fitted_names(X.drop(columns=self._model.target))
                return frame.assign(**{self._model.target: target.array})
        elif not holds_text_or_dates(X):
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
            return pd.DataFrame(X, columns=names, dtype=float)
        frame = as_frame(X)
        validate_data(self, frame, reset=False, skip_check_array=True)
        return frame.set_axis(names, axis=1)

    def _set_model(self, model: Model) -> Self:
        self._model, (network, self.ensemble_size_) = model, model.main
        self.width_, self.depth_ = network.width, network.depth
        return self

    def _as_saved(self, model: Model) -> Self:
        self.n_features_in_ = len(model.offered)
        if list(model.offered) != default_names(len(model.offered)):
            self.feature_names_in_ = np.array(model.offered, object)
        return self._set_model(model)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model in its versioned format, and so names no internal class."""
        state = dict(super().__getstate__())
        state.pop("_results", None)
        if "_model" in state:
            state["_model_files"] = to_files(state.pop("_model"))
        if "_shared_notes" in state:
            state["notes_"] = state["_shared_notes"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.estimator_state(state)
        if "_model_files" in state:
            state["_model"] = from_files(state.pop("_model_files").get, "this pickle")
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class BayesianRegressor(RegressorMixin, TableEstimator):
    """A mixture of ensembles of small networks, with a calibrated predictive distribution.

    X is a DataFrame or an array, and may hold categories, dates and missing values. Columns that
    are not named by strings go by position, and are called c1, c2… in messages.

    Parameters
    ----------
    budget : float, default=1.0
        Below 1 it shortens all training. Above 1 it lengthens the long recipes and adds members.
    random_state : int, RandomState or None, default=0
        One seed gives one model, the same that `bdl fit` makes with that seed.
    n_jobs : int or None, default=-1
        The threads of a fit, which do not change the model. None is 1, unless joblib's
        `parallel_config` sets a number. -1 is all cores, within the limits of joblib and
        threadpoolctl.
    exposure : str, int or None, default=None
        A column of X, by name or position, to which the mean of a count or an amount is
        proportional.

    Attributes
    ----------
    width_, depth_, ensemble_size_ : int
        The architecture with the largest share, and its networks in all folds together.
    notes_ : list of str
        How `fit` read the table. Those that tell of a loss or a guess are also warnings.
    """

    __module__ = "bdl_assets"  # a pickle names its class by this, so it must be the public name

    _task = "regression"

    def __init__(
        self,
        *,
        budget: float = 1.0,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        exposure: str | int | None = None,
    ) -> None:
        super().__init__(budget=budget, random_state=random_state, n_jobs=n_jobs)
        self.exposure = exposure

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"exposure": None} | state)

    def _exposure(self, X: pd.DataFrame) -> str | None:
        if isinstance(self.exposure, Integral) and 0 <= int(self.exposure) < X.shape[1]:
            return X.columns[self.exposure]
        return None if self.exposure is None else str(self.exposure)

    def _as_saved(self, model: Model) -> Self:
        exposures = (each.name for each in model.encoding.columns if each.kind == "exposure")
        self.exposure = next(exposures, None)
        return super()._as_saved(model)

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the mean and, with `return_std`, the standard deviation including the noise."""
        rows = self._read(X)
        if not return_std:
            return self._model.ask(rows, lambda each: each.mean)
        mean, std = self._model.ask(rows, lambda each: np.column_stack([each.mean, each.std])).T
        return mean, std

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Return an interval of nominal coverage `level` for each row, [row, (lower, upper)]."""
        rows = self._read(X)
        self._model.support.check(level)
        return self._model.ask(rows, lambda each: each.interval(level).T)

    def predict_quantiles(self, X: Any, levels: Any) -> Array:
        """Return each row's quantiles at levels between 0 and 1, [row, level]."""
        rows, warn = self._read(X), partial(warnings.warn, stacklevel=3)
        return self._model.quantiles(rows, vector(levels, "levels"), warn)

    def predict_cdf(self, X: Any, values: Any) -> Array:
        """Return the probability that the target is at most each value, [row, value]."""
        rows = self._read(X)
        return self._model.cdf(rows, vector(values, "values"))

    def sample(self, X: Any, n: int = 1, random_state: Any = None, *, groups: Any = None) -> Array:
        """Return n joint draws of all rows, [row, n], so that a column's sum is one of the total.

        If the model was fitted with groups, rows of one of `groups` share its effect. Without
        them, the column of X that named the groups serves, or else all rows are one group.
        """
        if not isinstance(n, Integral) or int(n) < 1:
            raise InputError(f"n is {n!r}; it must be a whole number, at least 1.")
        rows, name = self._read(X), self._model.reference and self._model.reference.group_column
        if groups is None and name and has_column_names(frame := from_any_frame(X)):
            groups = frame.get(match(name, frame))
        if groups is not None:
            check_consistent_length(rows.inputs, groups)
            groups = pd.factorize(as_column(groups), use_na_sentinel=False)[0]
        parts = joint.draws(self._model, rows, int(n), check_random_state(random_state), groups)
        return np.concatenate([drawn for _, drawn in parts])

    def suggest(self, candidates: Any, count: int = 5, goal: Goal = "maximize") -> pd.DataFrame:
        """Return the rows to run next, under the candidates' index and in the order of choice.

        `goal` is "maximize", "minimize" or "explore". Each row is followed by its `mean`, the
        `lower` and `upper` end of its 90% interval and, unless it explores, its `chance` to beat
        the best result. `attrs["outlook"]` says whether more experiments are likely to gain.
        """
        check_is_fitted(self)
        written = as_frame(candidates := from_any_frame(candidates))
        advice.check_request(goal, count, len(written))
        with WARNING_FILTERS:
            frame = self._with_fitted_names(candidates)
            frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
            if (results := getattr(self, "_results", None)) is None:
                warnings.warn(
                    "A saved model holds no rows, so it does not know what has been tried, and its"
                    " best result is rounded. A model that was just fitted suggests better.",
                    stacklevel=2,
                )
                results = advice.Tried.none_of(self._model)
            model = self._model
            rows = model.read(frame, Reading(), labelled=False)
            cells = (Cells(each, model.decimal, model.na, None) for each in (results.inputs, frame))
            sides = Sides.of(*cells)
            for name in (
                each.name for each in model.encoding.columns if each.name in sides.unusable
            ):
                warnings.warn(
                    f"{name!r} cannot guide the choice: {sides.unusable[name]}. Fit the model"
                    " without it for better suggestions.",
                    stacklevel=2,
                )
        seed = self.random_state if isinstance(self.random_state, Integral) else 0
        found = advice.advise(model, results, rows, sides, goal, int(count), int(seed))
        table = found.table(written)
        table.attrs["outlook"] = found.outlook
        return table

    def _remember(self, frame: pd.DataFrame, rows: ModelRows, held_out: pd.DataFrame) -> None:
        self._results = advice.Tried.of(frame, rows, held_out)

    def _target(self, y: Any) -> Array:
        # scikit-learn would let a duration through as a count of its dtype's own unit.
        if getattr(getattr(y, "dtype", None), "kind", None) == "m":
            warnings.warn("The target holds durations, which are read as seconds.", stacklevel=4)
            return seconds_in(pd.Series(column_or_1d(y)))
        return column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)


class BayesianClassifier(ClassifierMixin, TableEstimator):
    """A mixture of ensembles of small networks, with calibrated probabilities and conformal sets.

    It takes 2 to 100 classes. X and the parameters are as for `BayesianRegressor`.

    Attributes
    ----------
    classes_ : array
        The labels in order, with the type that they had.
    width_, depth_, ensemble_size_, notes_
        As for `BayesianRegressor`.
    """

    __module__ = "bdl_assets"  # a pickle names its class by this, so it must be the public name

    _task = "classification"
    classes_: Array

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, [row, class], in the order of `classes_`."""
        rows = self._read(X)
        return self._model.ask(rows, np.asarray)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, also for intervals, which scikit-learn's metrics refuse."""
        predicted = self.predict(X)
        if not isinstance(self.classes_[0], pd.Interval):
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        check_consistent_length(predicted, y, sample_weight)
        return float(np.average(predicted == np.asarray(y, object), weights=sample_weight))

    def predict_set(self, X: Any, level: float = 0.9, per_class: bool = False) -> Array:
        """Return sets of nominal coverage `level` as booleans, [row, class]. None is empty.

        With `per_class` they hold the level within each class, and not only on average.
        """
        rows = self._read(X)
        self._model.support.check(level)
        calibration = self._model.calibration.per_class() if per_class else self._model.calibration
        return self._model.ask(rows, partial(calibration.sets, level=level))

    def _target(self, y: Any) -> Array:
        """The labels' indices, so that no two labels are read as spellings of one."""
        if isinstance(getattr(y, "dtype", None), pd.api.extensions.ExtensionDtype):
            y = y.to_numpy(object)  # scikit-learn would make floats of nullable types
        labels = column_or_1d(y, warn=True)
        if labels.dtype == object:
            labels = pd.Series(labels).infer_objects().to_numpy()
        if (missing := pd.Series(labels, dtype=object).replace("", None).isna()).any():
            raise InputError(f"y contains NaN or a missing label, in row {missing.argmax() + 1}.")
        if labels.dtype.kind not in "biufOU" or len(set(map(type, labels.tolist()))) > 1:
            raise InputError("Unknown label type: y must be all text, all numbers or all booleans.")
        if not (len(labels) and isinstance(labels[0], pd.Interval)):
            check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        return indices

    def _labelled(self, table: Table) -> Table:
        labels = (str(c) if isinstance(c, pd.Interval) else c for c in self.classes_.tolist())
        return replace(table, task=ClassTask(tuple(labels)))

    def _set_model(self, model: Model) -> Self:
        if not hasattr(self, "classes_"):
            is_text = isinstance(model.task.classes[0], str)
            self.classes_ = np.array(model.task.classes, object if is_text else None)
        return super()._set_model(model)


def load_model(path: str | os.PathLike[str]) -> BayesianRegressor | BayesianClassifier:
    """Load a model that `bdl fit` or an estimator's `save` wrote."""
    model = folder.load(Path(path))
    estimators = BayesianRegressor(), BayesianClassifier()
    return next(each for each in estimators if each._task == model.task.name)._as_saved(model)
