"""A model of a table's class as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.table import Table
from bdl_assets.tabular.estimator import TableEstimator
from bdl_assets.tabular.mixture_models import ClassMixture
from bdl_assets.tabular.model import Model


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
    _model: ClassMixture
    classes_: Array

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, [row, class], in the order of `classes_`."""
        rows = self._read(X)
        return self._model.probabilities(rows)

    def predict_set(self, X: Any, level: float = 0.9) -> Array:
        """Return sets of nominal coverage `level` as booleans, [row, class]. None is empty."""
        rows = self._read(X)
        return self._model.sets(self._model.probabilities(rows), level)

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
        check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        return indices

    def _labelled(self, table: Table) -> Table:
        self.classes_ = self.classes_[np.array(table.classes, int)]  # weights of 0 may remove some
        return replace(table, classes=tuple(self.classes_.tolist()))

    def _set_model(self, model: Model) -> Self:
        assert isinstance(model, ClassMixture)
        if not hasattr(self, "classes_"):
            is_text = isinstance(model.classes[0], str)
            self.classes_ = np.array(model.classes, object if is_text else None)
        return super()._set_model(model)
