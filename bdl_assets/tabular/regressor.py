"""The public face of a model, as a scikit-learn estimator."""

import math
import os
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.table import prepare
from bdl_assets.tabular import folder
from bdl_assets.tabular.search import fit_model
from bdl_assets.work.runner import Runner


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """An ensemble of small networks whose size is searched for and whose intervals are calibrated.

    X is an array, or a DataFrame that may hold categories and dates; either may have gaps.

    Parameters
    ----------
    budget : float, default=1.0
        The training lengths that are searched, relative to those of `bdl fit`.
    random_state : int, RandomState or None, default=0
        One seed gives one model, which is that of `bdl fit --seed`.

    Attributes
    ----------
    width_, depth_, ensemble_size_ : int
        The chosen architecture, and the networks of all folds together.
    """

    def __init__(self, *, budget: float = 1.0, random_state: Any = 0) -> None:
        self.budget = budget
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None, times: Any = None) -> Self:
        """Rows of one of `groups` stay in one fold; with `times`, folds run forward in time."""
        if not (isinstance(self.budget, Real) and 0 < self.budget <= 100):
            raise InputError(f"budget is {self.budget!r}; it must be above 0 and at most 100.")
        name = getattr(y, "name", None)
        if _named(X):
            validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", y_numeric=True)
            X = pd.DataFrame(X, columns=_numbered(X), dtype=float)
        check_consistent_length(X, y, groups, times)
        frame = X.set_axis(pd.RangeIndex(1, len(X) + 1))
        target = _add(frame, name if isinstance(name, str) else "y", y)
        group = None if groups is None else _add(frame, "groups", groups)
        time = None if times is None else _add(frame, "times", times)
        table = prepare(frame, Reading(), Roles(target, (time,) if time else (), group, time))
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        return self._holding(
            fit_model(table, int(seed), float(self.budget), Runner("fused", "cpu"))
        )

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean and, if asked for, the standard deviation, which includes the noise."""
        table = self._predict(X, None)
        mean, std = (table[name].to_numpy(copy=True) for name in ("mean", "std"))
        return (mean, std) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """[row, (lower, upper)]"""
        return self._predict(X, level)[["lower", "upper"]].to_numpy(copy=True)

    def predict_table(self, X: Any, level: float = 0.9) -> pd.DataFrame:
        """The columns of `bdl predict`."""
        table = self._predict(X, level, with_target=True)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Into a new or empty folder, or over another model."""
        check_is_fitted(self)
        folder.save(self._model, Path(path))

    def _predict(self, X: Any, level: float | None, with_target: bool = False) -> pd.DataFrame:
        check_is_fitted(self)
        if not _named(X):
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
            X = pd.DataFrame(
                X, columns=getattr(self, "feature_names_in_", _numbered(X)), dtype=float
            )
        elif not with_target:
            X = X.drop(columns=self._model.target, errors="ignore")
        return self._model.predict(X.set_axis(pd.RangeIndex(1, len(X) + 1)), level, Reading())

    def _holding(self, model: Any) -> Self:
        self._model, self.ensemble_size_ = model, math.prod(model.weights.shape[:2])
        self.width_, self.depth_ = model.network.width, model.network.depth
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def load_model(path: str | os.PathLike[str]) -> BayesianRegressor:
    """A model that `bdl fit` or `BayesianRegressor.save` wrote."""
    model = folder.load(Path(path))
    regressor = BayesianRegressor()._holding(model)
    regressor.n_features_in_ = len(model.offered)
    if list(model.offered) != _numbered(np.empty((0, len(model.offered)))):
        regressor.feature_names_in_ = np.array(model.offered, object)
    return regressor


def _named(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _numbered(X: Array) -> list[str]:
    return [f"c{i + 1}" for i in range(X.shape[1])]


def _add(frame: pd.DataFrame, name: str, values: Any) -> str:
    """As a column, under a name that no input has."""
    while name.casefold() in frame.columns.str.casefold():
        name += "_"
    frame[name] = pd.Series(values).set_axis(frame.index)
    return name
