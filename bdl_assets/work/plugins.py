"""Running users' own methods and metrics on a batch."""

import time
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.plugins import Plugin, PluginError
from bdl_assets.data.dataset import Dataset, scored_splits
from bdl_assets.inference import black_box
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.work.fitting import FitTask, Fitted, fit_batch, regression_statuses
from bdl_assets.work.predicting import drawn
from bdl_assets.work.scaling import Scaling, stack
from bdl_assets.work.scoring import ScoreTask

_RESIDUAL_ROWS = 256  # of the training rows, from which each draw's noise is estimated
_LEAST_NOISE = 1e-6  # of the target's variance; a method may pass through its training rows


@dataclass(frozen=True, kw_only=True)
class BlackBoxTask:
    task: FitTask
    extra: Array  # [point, input], at which it must predict too, as for the figures


@fit_batch.register
@np.errstate(all="ignore")  # divergence is reported as a status
def _fit_black_box(boxed: BlackBoxTask, engine: Engine) -> Fitted:
    task, fits, errors, seconds = boxed.task, [], {}, 0.0
    for position, (dataset, key) in enumerate(zip(task.datasets, task.keys, strict=True)):
        try:
            with task.config.function.running():  # the clock starts once it has its turn
                start = time.perf_counter()
                fits.append(_fit_one(boxed, dataset, int(key)))
                seconds += time.perf_counter() - start
        except PluginError as error:
            errors[position] = str(error)
    names = fits[0][0] if fits else ()
    arrays = {name: np.stack([each[name] for each, _ in fits]) for name in names}
    keys = np.delete(task.keys, list(errors))
    fit = Fit(task.network, task.likelihood, task.config, keys, arrays)
    return Fitted(fit, [status for _, status in fits], "outside", seconds, errors)


def _fit_one(boxed: BlackBoxTask, dataset: Dataset, key: int) -> tuple[dict[str, Array], str]:
    task, train, validation = boxed.task, dataset["train"], dataset["validation"]
    scaling = Scaling.of(stack([dataset], "train"), task.likelihood)
    some = slice(None, None, -(-len(train.y) // _RESIDUAL_ROWS))
    x = np.concatenate([*(split.x for split in scored_splits(dataset).values()), boxed.extra])
    predictor = black_box.trained(task.config, task.network, train.x, train.y, key)
    # In one call, so that each draw is one function at all of them.
    values = predictor(np.concatenate([x, train.x[some]]), task.config.draws)
    draws, residuals = values[:, : len(x)], values[:, len(x) :] - train.y[some]
    arrays = {
        "x": scaling.inputs(x)[0],
        "draws": scaling.targets(draws),
        "noise": np.maximum(np.square(residuals / scaling.y_std).mean(axis=1), _LEAST_NOISE),
    }
    mean = draws[:, : len(validation.y)].mean(axis=0)
    if not np.isfinite(arrays["draws"]).all():
        return arrays, "diverged"
    return arrays, regression_statuses(mean[None], validation.y[None], scaling.y_std[:, 0])[0]


@dataclass(frozen=True, kw_only=True)
class OwnMetricsTask:
    task: ScoreTask
    metrics: tuple[Plugin, ...]


def score_by_own_metrics(
    own: OwnMetricsTask, engine: Engine
) -> list[tuple[int, int, str, str, float]]:
    """Rows of the fit's position, the ensemble size, the split, the metric and its value."""
    task, rows = own.task, []
    for position, dataset in enumerate(task.datasets):
        fit = task.fit.take(slice(position, position + 1))
        scaling = Scaling.of(stack([dataset], "train"), fit.likelihood)
        for split, points in scored_splits(dataset).items():
            [draws] = drawn(task.method, fit, scaling, points.x, task.sizes[-1], engine).draws
            rows += [
                (position, size, split, metric.name, _value(metric, points.y, draws[:size]))
                for size in task.sizes
                for metric in own.metrics
            ]
    return rows


def _value(metric: Plugin, y: Array, draws: Array) -> float:
    if not np.isfinite(draws).all():
        return np.nan
    with metric.running(), np.errstate(all="ignore"):
        value = np.asarray(metric.load()(y.copy(), draws.copy()))
    if value.shape or not isinstance(value.item(), Real):
        found = f"the shape {value.shape}" if value.shape else repr(value.item())[:40]
        raise metric.fault(f"returns {found}, where a metric is one number")
    return float(value) if np.isfinite(value) else np.nan
