"""Comparing the fits of several methods on one dataset and architecture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bdl_assets.data.dataset import Dataset
from bdl_assets.evaluation import agreement
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.uncertainty import LEVELS, coverage
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.work.predicting import calibrated_ensembles
from bdl_assets.work.scaling import stack

CURVE_LEVELS = np.append(LEVELS, [0.95, 0.99])
_SPLITS = ("test", "ood")


@dataclass(frozen=True)
class Entrant:
    method: str
    fit: Fit  # of one problem
    sizes: list[int]  # ascending
    yardstick: str | None  # the HMC entrant that it is measured against


@dataclass(frozen=True)
class CompareTask:
    dataset: Dataset
    entrants: dict[str, Entrant]  # by fit_id


@dataclass(frozen=True)
class Compared:
    scores: list[tuple[str, int, str, str, float]]  # fit_id, ensemble size, split, metric, value
    curves: list[tuple[str, str, float, float, float]]  # fit_id, split, level, scaled, raw


@np.errstate(all="ignore")  # a yardstick may have no spread
def compare(task: CompareTask, engine: Engine) -> Compared:
    splits = {split: stack([task.dataset], split) for split in _SPLITS if split in task.dataset}
    predictions = {
        name: list(
            calibrated_ensembles(one.method, one.fit, [task.dataset], splits, one.sizes, engine)
        )
        for name, one in task.entrants.items()
    }
    compared = Compared([], [])
    for name, entrant in task.entrants.items():
        compared.curves.extend((name, *point) for point in _curves(predictions[name][-1]))
        if entrant.yardstick is not None:
            for size, own in zip(entrant.sizes, predictions[name], strict=True):
                scores = _agreement(own, predictions[entrant.yardstick][-1])
                compared.scores.extend((name, size, *score) for score in scores)
    return compared


def _curves(predictions: dict[str, Calibrated]) -> Iterator[tuple[str, float, float, float]]:
    for split in filter(predictions.__contains__, _SPLITS):
        own = predictions[split]
        scaled, raw = (coverage(z, CURVE_LEVELS)[0] for z in (own.z, own.ensemble.z))
        yield from ((split, *point) for point in zip(CURVE_LEVELS, scaled, raw, strict=True))


def _agreement(
    own: dict[str, Calibrated], yardstick: dict[str, Calibrated]
) -> Iterator[tuple[str, str, float]]:
    for split in own:
        for metric in (agreement.distance, agreement.spread_ratio):
            [value] = metric(own[split].ensemble, yardstick[split].ensemble)
            yield split, f"hmc_{metric.__name__}", value if np.isfinite(value) else np.nan
