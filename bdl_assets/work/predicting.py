"""Calibrated ensembles of every size from one set of draws."""

from collections.abc import Iterator, Sequence

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.evaluation.calibration import Calibrated, calibrate
from bdl_assets.evaluation.ensemble import nested_ensembles
from bdl_assets.inference import method_named
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive
from bdl_assets.nets.module import engine_for
from bdl_assets.work.scaling import Scaling, stack


def drawn(
    method: str, fit: Fit, scaling: Scaling, x: Array, draws: int, engine: Engine
) -> Predictive:
    """x and the draws are in the data's units."""
    engine = engine_for(fit.network, engine)
    predict = method_named(method, fit.config).predict
    return scaling.restore(predict(fit, scaling.inputs(x), draws, engine))


def calibrated_ensembles(
    method: str,
    fit: Fit,
    datasets: Sequence[Dataset],
    splits: dict[str, Split],
    sizes: Sequence[int],
    engine: Engine,
) -> Iterator[dict[str, Calibrated]]:
    """For each ascending size, the predictions on the validation rows and on the stacked splits."""
    splits = {"validation": stack(datasets, "validation"), **splits}
    scaling = Scaling.of(stack(datasets, "train"), fit.likelihood)
    x = np.concatenate([split.x for split in splits.values()], axis=1)
    predictive = drawn(method, fit, scaling, x, sizes[-1], engine)
    cuts = np.cumsum([split.y.shape[1] for split in splits.values()])[:-1]
    draws, inputs = (
        np.split(predictive.draws, cuts, axis=-1),
        np.split(scaling.inputs(x), cuts, axis=1),
    )
    noises = [predictive.noise] * len(splits)
    if predictive.noise.shape[-1] > 1:  # it depends on the point
        noises = np.split(predictive.noise, cuts, axis=-1)
    by_split = [
        nested_ensembles(part, noise, split.y, split.signal, sizes, points)
        for part, noise, split, points in zip(draws, noises, splits.values(), inputs, strict=True)
    ]
    for ensembles in zip(*by_split, strict=True):
        scales = calibrate(ensembles[0])
        yield dict(zip(splits, map(scales, ensembles), strict=True))
