"""The baselines of a model: scikit-learn's estimators, on the same inputs and folds."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, Sum, WhiteKernel
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.predict.probabilities import log_loss, of_true_class
from bdl_assets.models.rows import ModelRows
from bdl_assets.tables.encoding import learnt_inputs
from bdl_assets.tables.outliers import lone_values
from bdl_assets.tabular.targets import report_of
from bdl_assets.work.runner import Runner

MAX_DEGREE = {1: 12, 2: 8}  # by the number of inputs
KERNEL_ROWS, PROCESS_ROWS, DEGREE_ROWS = 300, 2000, 5000  # costs grow fast, so these are samples
_SEPARATE_SCALES = 16  # the most inputs that get a length scale each

Predict = Callable[[Array], Array]
Learner = Callable[[Array, Array, Array], Predict]  # from inputs, targets and weights


def baseline_predictions(rows: ModelRows, seed: int, runner: Runner) -> dict[str, Array]:
    """Return each baseline's out-of-fold means or probabilities, [held-out row, target]."""
    x, folds = baseline_inputs(rows, None), rows.folds
    random = generator("baselines", seed)
    # They are shuffled, so that a prefix is a fair sample.
    training = [random.permutation(rows.training(fold)) for fold in range(rows.folding.count)]

    def predict(task: tuple[str, int], _: object) -> Array:
        name, fold = task
        with threadpool_limits(1, "openmp"):
            own, x = training[fold], baseline_inputs(rows, fold)
            predictor = learners[name](x[own], rows.y[own], rows.weights[own])
            held_out = x[folds == fold]
            parts = gen_batches(len(held_out), KERNEL_ROWS)  # a kernel has a value for each pair
            return np.concatenate([predictor(held_out[part]) for part in parts])

    # scikit-learn warns of slow convergence and of rare classes, and the user can mend neither.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        learners = _FAMILIES[report_of(rows.task).baselines](x, rows, training[0])
        tasks = [(name, fold) for name in learners for fold in range(len(training))]
        predictions = {name: np.zeros((len(x), len(rows.task.classes) or 1)) for name in learners}
        for (name, fold), values in runner.map(predict, zip(tasks, tasks, strict=True)):
            predictions[name][folds == fold] = values
    return {name: values[folds >= 0] for name, values in predictions.items()}


def baseline_inputs(rows: ModelRows, fold: int | None) -> Array:
    """They are standardised. A lone value is clipped, as it is for the networks."""
    raw = rows.inputs_for(fold)
    x = rows.encoding.standardised(raw).astype(float)
    for at in np.flatnonzero(~learnt_inputs(rows.encoding.columns)):
        if (lone := lone_values(values := raw[:, at])).any():
            clipped = values.clip(values[~lone].min(), values[~lone].max())
            x[:, at] = (clipped - clipped.mean()) / (clipped.std() or 1)
    return x


def _regressors(x: Array, rows: ModelRows, training: Array) -> dict[str, Learner]:
    centre, scale = rows.y.mean(), rows.y.std()
    weights = rows.weights[training]  # a kernel cannot use them, so light rows stay out
    first = training[weights >= weights.mean() / 2][:KERNEL_ROWS]
    with threadpool_limits(1):
        kernel = _learnt_kernel(x[first], (rows.y[first] - centre) / scale)

    def standardised(learner: Learner, x: Array, y: Array, weights: Array) -> Predict:
        predict = learner(x, (y - centre) / scale, weights)
        return lambda new: centre + scale * predict(new)[:, None]

    learners: dict[str, Learner] = {
        "linear": lambda x, y, w: RidgeCV(np.logspace(-6, 4, 11)).fit(x, y, w).predict,
        **({"polynomial": _polynomial} if x.shape[1] in MAX_DEGREE else {}),
        "gaussian_process": partial(_gaussian_process, kernel),
        "gradient_boosting": _boosting,
    }
    return {name: partial(standardised, learner) for name, learner in learners.items()}


def _classifiers(x: Array, rows: ModelRows, training: Array) -> dict[str, Learner]:
    """Each is tuned on a fifth of its training rows, since log loss punishes overfitting hard."""
    classes = len(rows.task.classes)
    logistic = [LogisticRegression(C=c, max_iter=200) for c in (0.01, 0.1, 1, 10)]
    trees = [
        HistGradientBoostingClassifier(
            max_iter=rounds, max_leaf_nodes=leaves, l2_regularization=1, early_stopping=False
        )
        for rounds, leaves in ((25, 6), (80, 6), (80, 24))
    ]
    return {
        "logistic": partial(_best_classifier, classes, logistic),
        "gradient_boosting": partial(_best_classifier, classes, trees),
    }


_FAMILIES = {"regressors": _regressors, "classifiers": _classifiers}


def _best_classifier(
    classes: int, options: list[BaseEstimator], x: Array, y: Array, weights: Array
) -> Predict:
    def fitted(option: BaseEstimator, rows: slice) -> Predict:
        seen = np.unique(y[rows])
        learner = clone(option).set_params(random_state=0) if len(seen) > 1 else DummyClassifier()
        learner.fit(x[rows], y[rows], weights[rows] if np.ptp(weights) else None)
        # As the networks do, it leaves one row's worth of doubt, also for a class that it lacks.
        doubt = 1 / (len(y) + 2)
        spread = np.eye(classes)[seen] * (1 - doubt) + doubt / classes
        return lambda new: learner.predict_proba(new) @ spread

    used = min(len(y), DEGREE_ROWS)
    tuning, rest = slice(max(1, used // 5)), slice(max(1, used // 5), used)

    def loss(option: BaseEstimator) -> float:
        probabilities = of_true_class(fitted(option, rest)(x[tuning]), y[tuning])
        return np.average(log_loss(probabilities), weights=weights[tuning])

    return fitted(min(options, key=loss) if used > 1 else options[0], slice(None))


def _polynomial(x: Array, y: Array, weights: Array) -> Predict:
    """Fit the degree that has the least leave-one-out error on the training rows."""

    def fitted(degree: int, rows: slice) -> Pipeline:
        ridge = RidgeCV(np.logspace(-10, 0, 6), gcv_mode="svd")
        pipeline = make_pipeline(MinMaxScaler((-1, 1)), PolynomialFeatures(degree), ridge)
        return pipeline.fit(x[rows], y[rows], ridgecv__sample_weight=weights[rows])

    degrees = range(2, MAX_DEGREE[x.shape[1]] + 1)
    best = max(degrees, key=lambda degree: fitted(degree, slice(DEGREE_ROWS))[-1].best_score_)
    return fitted(best, slice(None)).predict


def _learnt_kernel(x: Array, y: Array) -> Sum:
    """It is learnt once, on rows that other folds hold out, which favours it a little."""
    inputs = x.shape[1]
    scales = np.full(inputs, inputs**0.5) if inputs <= _SEPARATE_SCALES else inputs**0.5
    kernel = ConstantKernel() * Matern(scales, (1e-2, 1e3), nu=2.5) + WhiteKernel(0.1, (1e-6, 10))
    return GaussianProcessRegressor(kernel).fit(x, y).kernel_


def _gaussian_process(kernel: Sum, x: Array, y: Array, weights: Array) -> Predict:
    """A row's noise variance is the learnt one divided by its weight."""
    x, y, weights = x[:PROCESS_ROWS], y[:PROCESS_ROWS], weights[:PROCESS_ROWS]
    noise = kernel.k2.noise_level / weights
    return GaussianProcessRegressor(kernel.k1, alpha=noise, optimizer=None).fit(x, y).predict


def _boosting(x: Array, y: Array, weights: Array) -> Predict:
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
        .fit(x, y, weights if np.ptp(weights) else None)  # it is faster without
        .predict
    )
