"""Opening a saved model as the estimator that suits it."""

import os
from pathlib import Path

from bdl_assets.tabular import folder
from bdl_assets.tabular.classifier import BayesianClassifier
from bdl_assets.tabular.mixture_models import ClassMixture
from bdl_assets.tabular.regressor import BayesianRegressor


def load_model(path: str | os.PathLike[str]) -> BayesianRegressor | BayesianClassifier:
    """Load a model that `bdl fit` or an estimator's `save` wrote."""
    model = folder.load(Path(path))
    estimator = BayesianClassifier() if isinstance(model, ClassMixture) else BayesianRegressor()
    return estimator._as_saved(model)
