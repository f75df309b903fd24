"""A model of a table's number as a scikit-learn estimator."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.dates import seconds_in
from bdl_assets.tabular.estimator import TableEstimator, vector
from bdl_assets.tabular.model import NumberModel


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

    Attributes
    ----------
    width_, depth_, ensemble_size_ : int
        The architecture with the largest share, and its networks in all folds together.
    notes_ : list of str
        How `fit` read the table. Those that tell of a loss or a guess are also warnings.
    """

    __module__ = "bdl_assets"  # a pickle names its class by this, so it must be the public name

    _task = "regression"
    _model: NumberModel

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the mean and, with `return_std`, the standard deviation including the noise."""
        rows = self._read(X)
        table = self._model.predict(rows, None)
        mean, std = (table[name].to_numpy(copy=True) for name in ("mean", "std"))
        return (mean, std) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Return an interval of nominal coverage `level` for each row, [row, (lower, upper)]."""
        rows = self._read(X)
        return self._model.predict(rows, level)[["lower", "upper"]].to_numpy(copy=True)

    def predict_quantiles(self, X: Any, levels: Any) -> Array:
        """Return each row's quantiles at levels between 0 and 1, [row, level]."""
        rows, warn = self._read(X), partial(warnings.warn, stacklevel=3)
        return self._model.quantiles(rows, vector(levels, "levels"), warn)

    def predict_cdf(self, X: Any, values: Any) -> Array:
        """Return the probability that the target is at most each value, [row, value]."""
        rows = self._read(X)
        return self._model.cdf(rows, vector(values, "values"))

    def sample(self, X: Any, n: int = 1, random_state: Any = None) -> Array:
        """Return n draws from each row's distribution, [row, n]. Rows are drawn independently."""
        if not isinstance(n, Integral) or int(n) < 1:
            raise InputError(f"n is {n!r}; it must be a whole number, at least 1.")
        rows = self._read(X)
        return self._model.sample(rows, int(n), check_random_state(random_state))

    def _target(self, y: Any) -> Array:
        # scikit-learn would let a duration through as a count of its dtype's own unit.
        if getattr(getattr(y, "dtype", None), "kind", None) == "m":
            warnings.warn("The target holds durations, which are read as seconds.", stacklevel=3)
            return seconds_in(pd.Series(column_or_1d(y)))
        return column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
