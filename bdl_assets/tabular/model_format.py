"""The versioned format of a model: `model.json` and the safetensors file that it names.

A model's folder holds these two files, and a pickled estimator holds their bytes.
"""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id, digest
from bdl_assets.evaluation.probabilities import ClassCalibration, TemperatureScaling
from bdl_assets.evaluation.quantiles import MixtureCalibration, Recalibration
from bdl_assets.nets.architecture import Network
from bdl_assets.tables.columns import Column
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tabular.components import ClassComponent, NumberComponent
from bdl_assets.tabular.gaussian_model import ConformalCalibration, GaussianModel
from bdl_assets.tabular.mixture_models import ClassMixture, QuantileMixture
from bdl_assets.tabular.model import Model, Support
from bdl_assets.tabular.reference import Marginal, Reference
from bdl_assets.work.features import Features
from bdl_assets.work.heads import ClassHead, GaussianHead, HistogramHead
from bdl_assets.work.recipes import Predictor

FORMAT = 3  # a MixtureModel, as format 2 is. Format 1 is a GaussianModel
DESCRIPTION = "model.json"
# The fields of a ConformalCalibration, by their stored names.
CALIBRATION_FIELDS = {
    "spread": "epistemic_factor",
    "noise": "aleatoric_factor",
    "tails": "degrees_of_freedom",
    "scale": "scale",
}
_KIND = "bdl-assets model"
_PLAIN_FIELDS = ("target", "offered", "decimal", "na")
# What a mixture is made of, by stored names. Their fields are stored by name too, and keep it.
_RECORDS: dict[str, Any] = {
    "quantile_mixture": QuantileMixture,
    "class_mixture": ClassMixture,
    "number_component": NumberComponent,
    "class_component": ClassComponent,
    "predictor": Predictor,
    "features": Features,
    "network": Network,
    "gaussian_head": GaussianHead,
    "histogram_head": HistogramHead,
    "class_head": ClassHead,
    "recalibration": Recalibration,
    "mixture_calibration": MixtureCalibration,
    "temperature_scaling": TemperatureScaling,
    "class_calibration": ClassCalibration,
    "support": Support,
    "reference": Reference,
    "marginal": Marginal,
}
_RECORD_NAMES = {kind: name for name, kind in _RECORDS.items()}
# The fields of a Column that format 2 added. Each is stored only if it is not at its default.
_NEWER_COLUMN_FIELDS = ("keep_case", "duration", "zoned")

_Arrays = dict[str, Array]


def to_files(model: Model) -> dict[str, bytes]:
    """The contents of the two files by their names. The description is the last."""
    arrays = _encoding_arrays(model.encoding)
    if isinstance(model, GaussianModel):
        version, own = 1, _describe_gaussian(model, arrays)
    else:
        version, own = FORMAT, {"mixture": _record(model, arrays, "", (*_PLAIN_FIELDS, "encoding"))}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    content = safetensors.numpy.save(contiguous, {"format": str(version)})
    description = {
        "kind": _KIND,
        "format": version,
        "arrays": digest(content),
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
        **own,
        **_describe_encoding(model.encoding),
    }
    with_checksum = description | {"checksum": content_id(description)}
    return {
        arrays_name(description): content,
        DESCRIPTION: json.dumps(with_checksum, indent=1).encode(),
    }


def from_files(read: Callable[[str], bytes | None], where: str) -> Model:
    """`read` gives a file's content, or None if it is missing. `where` is for messages."""
    description = parse_description(read(DESCRIPTION), where)
    if description is None or description.pop("checksum", None) != content_id(description):
        raise _damaged(where, f"{DESCRIPTION} was changed or cut short")
    name = arrays_name(description)
    content = read(name) or b""
    try:
        arrays = safetensors.numpy.load(content)
    except SafetensorError as error:
        raise _damaged(where, f"{name} is missing or cut short") from error
    if digest(content) != description["arrays"]:
        raise _damaged(where, f"{name} was changed")
    shared = {
        "target": description["target"],
        "offered": tuple(description["offered"]),
        "encoding": _read_encoding(description, arrays),
        "decimal": description["decimal"],
        "na": tuple(description["na"]),
    }
    if description["format"] == 1:
        model = _read_gaussian(description, arrays, shared)
        return _without_rare_rows(model, model.support.units)
    if description["format"] == 2:
        return _read_format_2(description["mixture"], arrays, shared)
    return _restored(description["mixture"], arrays, **shared)


def parse_description(content: bytes | None, where: str) -> dict[str, Any] | None:
    """Returns None if the content does not describe a model, and refuses a newer format."""
    try:
        description = json.loads(content or b"")
    except ValueError:
        return None
    if not isinstance(description, dict) or description.get("kind") != _KIND:
        return None
    if isinstance(found := description.get("format"), int) and found > FORMAT:
        raise InputError(
            f"The model in {where} has format {found}, and this release reads up to"
            f" format {FORMAT}. Nothing was changed. Upgrade bdl-assets to open it."
        )
    return description


def arrays_name(description: Mapping[str, Any]) -> str:
    """Only the last part of the stored name counts, so that it cannot lead out of the folder."""
    return f"{Path(str(description.get('arrays'))).name}.safetensors"


def _record(record: Any, arrays: _Arrays, path: str, omit: Collection[str] = ()) -> dict[str, Any]:
    """A dataclass as JSON. Its arrays are added to `arrays`, under names that start with `path`."""
    names = [field.name for field in fields(record) if field.name not in omit]
    stored = {name: _stored(getattr(record, name), arrays, f"{path}{name}.") for name in names}
    return {"record": _RECORD_NAMES[type(record)]} | stored


def _stored(value: Any, arrays: _Arrays, path: str) -> Any:
    if is_dataclass(value):
        return _record(value, arrays, path)
    if isinstance(value, tuple):
        return [_stored(each, arrays, f"{path}{at}.") for at, each in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[path.rstrip(".")] = value
        return {"array": path.rstrip(".")}
    if isinstance(value, float) and not np.isfinite(value):  # JSON has no infinity
        return {"float": str(value)}
    return value


def _restored(stored: Any, arrays: _Arrays, **more: Any) -> Any:
    match stored:
        case {"record": name, **own}:
            restored = {str(key): _restored(each, arrays) for key, each in own.items()}
            return _RECORDS[name](**restored, **more)
        case {"array": name}:
            return arrays[name]
        case {"float": text}:
            return float(text)
        case [*values]:
            return tuple(_restored(each, arrays) for each in values)
    return stored


def _read_format_2(mixture: dict[str, Any], arrays: _Arrays, shared: dict[str, Any]) -> Model:
    """It held up to 1,000 rows, and the weight of every row that calibrated a classifier."""
    stored = mixture.pop("reference")
    values = arrays[stored.pop("values")["array"]]
    marginals = tuple(map(Marginal.of, shared["encoding"].columns, values.T))
    reference = _restored(stored, arrays, marginals=marginals, rows=len(values))
    model = _restored(mixture, arrays, reference=reference, **shared)
    if isinstance(model, ClassMixture) and reference.weight_column:
        model = replace(model, calibration=model.calibration.coarsened())
    return _without_rare_rows(model, max(len(values), model.support.units))


def _without_rare_rows(model: Model, rows: float) -> Model:
    """Formats 1 and 2 held the covariances of rare categories, which spell out their rows."""
    encoding = model.encoding
    if not encoding.rare_indicators(rows).any():
        return model
    return replace(model, encoding=encoding.with_covariance(encoding.covariance, rows))


def _describe_gaussian(model: GaussianModel, arrays: _Arrays) -> dict[str, Any]:
    calibration = model.calibration
    arrays |= {"weights": model.weights, "scores": calibration.scores}
    return {
        "y_mean": model.y_mean,
        "y_std": model.y_std,
        "network": asdict(model.network),
        "calibration": {
            key: getattr(calibration, field) for key, field in CALIBRATION_FIELDS.items()
        },
    }


def _read_gaussian(description: dict[str, Any], arrays: _Arrays, shared: dict[str, Any]) -> Model:
    factors = {field: description["calibration"][key] for key, field in CALIBRATION_FIELDS.items()}
    return GaussianModel(
        **shared,
        network=Network(**description["network"]),
        weights=arrays["weights"],
        y_mean=description["y_mean"],
        y_std=description["y_std"],
        calibration=ConformalCalibration(**factors, scores=arrays["scores"]),
    )


def _encoding_arrays(encoding: Encoding) -> dict[str, Array]:
    return {"mean": encoding.mean, "std": encoding.std, "whitening": encoding.whitening}


def _describe_encoding(encoding: Encoding) -> dict[str, Any]:
    return {
        "radius": encoding.radius,
        "columns": [_describe_column(column) for column in encoding.columns],
    }


def _read_encoding(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Encoding:
    return Encoding(
        columns=tuple(_read_column(column) for column in description["columns"]),
        mean=arrays["mean"],
        std=arrays["std"],
        whitening=arrays["whitening"],
        radius=description["radius"],
    )


def _describe_column(column: Column) -> dict[str, Any]:
    return {
        key: value
        for key, value in asdict(column).items()
        if key not in _NEWER_COLUMN_FIELDS or value != getattr(Column, key)
    }


def _read_column(stored: dict[str, Any]) -> Column:
    tuples: dict[str, Any] = {key: tuple(stored[key]) for key in ("categories", "cycles")}
    return Column(**stored | tuples)


def _damaged(where: str, cause: str) -> InputError:
    return InputError(
        f"The model in {where} is damaged: {cause}. Restore it, or fit anew into an empty folder."
    )
