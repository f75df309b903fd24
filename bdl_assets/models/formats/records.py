"""A model's dataclasses as JSON, with their arrays beside it."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.gaussian_model import ConformalCalibration, GaussianModel
from bdl_assets.models.model import Dependence, Model, Support
from bdl_assets.models.predict.distance import Reach
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.heads import ClassHead, GaussianHead, HistogramHead, RateHead
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.probabilities import ClassCalibration, TemperatureScaling
from bdl_assets.models.predict.quantiles import MixtureCalibration, Recalibration
from bdl_assets.models.predict.rates import Scatter
from bdl_assets.models.predict.reference import Marginal, Reference
from bdl_assets.models.predict.stand_ins import StandIns
from bdl_assets.models.tasks import TASKS
from bdl_assets.nets.architecture import Network
from bdl_assets.tables import columns
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.text import TextColumn

Arrays = dict[str, Array]
COLUMNS = (
    columns.CategoryColumn,
    columns.NumberColumn,
    columns.TimeColumn,
    columns.DateColumn,
    columns.ExposureColumn,
    TextColumn,
)

# These names are stored, and so are those of the classes' fields. To change one needs a migration.
_RECORDS: dict[str, Any] = {
    "model": Model,
    "gaussian_model": GaussianModel,
    "encoding": Encoding,
    **{f"{column.kind}_column": column for column in COLUMNS},
    **{f"{task.stored_name}_task": task for task in TASKS},
    "component": Component,
    "features": Features,
    "network": Network,
    "gaussian_head": GaussianHead,
    "histogram_head": HistogramHead,
    "class_head": ClassHead,
    "rate_head": RateHead,
    "scatter": Scatter,
    "reach": Reach,
    "dependence": Dependence,
    "stand_ins": StandIns,
    "recalibration": Recalibration,
    "mixture_calibration": MixtureCalibration,
    "temperature_scaling": TemperatureScaling,
    "class_calibration": ClassCalibration,
    "conformal_calibration": ConformalCalibration,
    "support": Support,
    "reference": Reference,
    "marginal": Marginal,
}
_NAMES = {kind: name for name, kind in _RECORDS.items()}


def stored(value: Any, arrays: Arrays, path: str = "") -> Any:
    """The value as JSON. Its arrays are added to `arrays`, under names that start with `path`."""
    if is_dataclass(value):
        return {"record": _NAMES[type(value)]} | {
            field.name: stored(getattr(value, field.name), arrays, f"{path}{field.name}.")
            for field in fields(value)
        }
    if isinstance(value, tuple):
        return [stored(each, arrays, f"{path}{at}.") for at, each in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[path.rstrip(".")] = np.ascontiguousarray(value)
        return {"array": path.rstrip(".")}
    if isinstance(value, float) and not np.isfinite(value):  # JSON has no infinity
        return {"float": str(value)}
    return value


def restored(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"record": name, **record}:
            return _RECORDS[name](**{str(k): restored(v, arrays) for k, v in record.items()})
        case {"array": name}:
            return arrays[name]
        case {"float": text}:
            return float(text)
        case [*values]:
            return tuple(restored(each, arrays) for each in values)
    return value
