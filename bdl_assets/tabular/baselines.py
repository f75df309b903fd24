"""The baselines of a model: scikit-learn's regressors, on the same inputs and folds."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.tables.table import Table
from bdl_assets.tabular.fold_fits import standardised
from bdl_assets.work.runner import Runner

MAX_DEGREE = {1: 12, 2: 8}  # by the number of inputs
KERNEL_ROWS, PROCESS_ROWS, DEGREE_ROWS = 300, 2000, 5000  # costs grow fast, so these are samples
_SEPARATE_SCALES = 16  # the most inputs that get a length scale each

Predictor = Callable[[Array], Array]


def baseline_predictions(table: Table, folds: Array, seed: int, runner: Runner) -> dict[str, Array]:
    """Return each baseline's out-of-fold predictions, for the rows that are held out."""
    x, y = table.x.astype(float), standardised(table.y)
    order = generator("baselines", seed).permutation(len(y))  # so that a prefix is a fair sample
    training = [order[table.folding.training(folds, k)[order]] for k in range(table.folding.count)]

    def predict(task: tuple[str, int], _: object) -> Array:
        name, fold = task
        with threadpool_limits(1, "openmp"):
            predictor = learners[name](x[training[fold]], y[training[fold]])
            held_out = x[folds == fold]
            parts = gen_batches(len(held_out), PROCESS_ROWS)  # a kernel has a value for each pair
            return np.concatenate([predictor(held_out[part]) for part in parts])

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        with threadpool_limits(1):
            process = _gaussian_process(x[training[0][:KERNEL_ROWS]], y[training[0][:KERNEL_ROWS]])
        learners: dict[str, Callable[[Array, Array], Predictor]] = {
            "linear": lambda x, y: RidgeCV(np.logspace(-6, 4, 11)).fit(x, y).predict,
            **({"polynomial": _polynomial} if x.shape[1] in MAX_DEGREE else {}),
            "gaussian_process": lambda x, y: (
                clone(process).fit(x[:PROCESS_ROWS], y[:PROCESS_ROWS]).predict
            ),
            "gradient_boosting": _boosting,
        }
        tasks = [(name, fold) for name in learners for fold in range(len(training))]
        predictions = {name: np.zeros(len(y)) for name in learners}
        for (name, fold), values in runner.map(predict, zip(tasks, tasks, strict=True)):
            predictions[name][folds == fold] = values * table.y.std() + table.y.mean()
    return {name: values[folds >= 0] for name, values in predictions.items()}


def _polynomial(x: Array, y: Array) -> Predictor:
    """Fit the degree that has the least leave-one-out error on the training rows."""

    def pipeline(degree: int) -> Pipeline:
        ridge = RidgeCV(np.logspace(-10, 0, 6), gcv_mode="svd")
        return make_pipeline(MinMaxScaler((-1, 1)), PolynomialFeatures(degree), ridge)

    degrees = range(2, MAX_DEGREE[x.shape[1]] + 1)
    sample = x[:DEGREE_ROWS], y[:DEGREE_ROWS]
    best = max(degrees, key=lambda degree: pipeline(degree).fit(*sample)[-1].best_score_)
    return pipeline(best).fit(x, y).predict


def _gaussian_process(x: Array, y: Array) -> GaussianProcessRegressor:
    """The kernel is learnt once, on rows that other folds hold out, which favours it a little."""
    inputs = x.shape[1]
    scales = np.full(inputs, inputs**0.5) if inputs <= _SEPARATE_SCALES else inputs**0.5
    kernel = ConstantKernel() * Matern(scales, (1e-2, 1e3), nu=2.5) + WhiteKernel(0.1, (1e-6, 10))
    return GaussianProcessRegressor(
        GaussianProcessRegressor(kernel).fit(x, y).kernel_, optimizer=None
    )


def _boosting(x: Array, y: Array) -> Predictor:
    """Small tables get shallow trees, since the library's defaults overfit or cannot split."""
    small = len(y) < 2000
    return (
        HistGradientBoostingRegressor(
            max_iter=100 if small else 300,
            max_leaf_nodes=8 if small else 31,
            min_samples_leaf=min(20, 1 + len(y) // 50),
            early_stopping=not small,
            random_state=0,
        )
        .fit(x, y)
        .predict
    )
