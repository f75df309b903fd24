"""Models and pickles of earlier formats, turned into today's. No other code knows of them."""

import re
from dataclasses import fields, replace
from typing import Any

from bdl_assets.models.formats.gaussian_model import ConformalCalibration, GaussianModel
from bdl_assets.models.formats.records import COLUMNS, Arrays, restored
from bdl_assets.models.model import Model, Support
from bdl_assets.models.predict.reference import Marginal
from bdl_assets.models.tasks import ClassTask, NumberTask
from bdl_assets.nets.architecture import Network
from bdl_assets.tables.columns import Column
from bdl_assets.tables.encoding import Encoding

_TABLE_FIELDS = ("target", "offered", "decimal", "na")
_QUOTES_CELLS = re.compile(r" in row \d|dates from|such as|The point of|the spellings")


def from_format_1(description: dict[str, Any], arrays: Arrays) -> Model:
    return _gaussian_model(
        **_table(description, arrays),
        network=Network(**description["network"]),
        weights=arrays["weights"],
        y_mean=description["y_mean"],
        y_std=description["y_std"],
        calibration=ConformalCalibration(**description["calibration"], scores=arrays["scores"]),
    )


def from_format_2(description: dict[str, Any], arrays: Arrays) -> Model:
    """It held up to 1,000 rows, and the weight of every row that calibrated a classifier."""
    mixture, table = description["mixture"], _table(description, arrays)
    values = arrays[mixture["reference"].pop("values")["array"]]
    marginals = tuple(map(Marginal.of, table["encoding"].columns, values.T))
    reference = restored(
        mixture["reference"] | {"marginals": marginals, "rows": len(values)}, arrays
    )
    components, calibration = [], restored(mixture["calibration"], arrays)
    for component in mixture["components"]:
        predictor = component.pop("predictor")
        floor = predictor.pop("floor")
        component["calibration"] = component.pop("recalibration", None) or component.pop("scaling")
        components.append(component | predictor | {"record": "component"})
    if "classes" in mixture:
        task = ClassTask(tuple(mixture["classes"]))
        calibration = calibration.coarsened() if reference.weight_column else calibration
    else:
        bounds = {key: mixture[key] for key in ("ceiling", "input_range")} | {"floor": floor}
        task = restored({"record": "number_task"} | bounds, arrays)
    model = Model(
        **table,
        task=task,
        components=restored(components, arrays),
        calibration=calibration,
        support=restored(
            mixture["calibrated_on"] | {"rows": mixture["calibrated_on"]["units"]}, arrays
        ),
        reference=reference,
    )
    return _without_rare_rows(model, max(len(values), model.support.units))


class Unpickled:
    """A pickle of release 0.1.0 fills one of these for its model, and one for its calibration."""


def estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an estimator that any release pickled, as they are today."""
    state = {"n_jobs": -1} | state
    if "notes_" in state and "_shared_notes" not in state:
        state["_shared_notes"] = [n for n in state["notes_"] if not _QUOTES_CELLS.search(n)]
    if isinstance(state.get("_model"), Unpickled):
        model = vars(state["_model"])
        columns = tuple(_column(vars(each)) for each in model["encoding"].columns)
        parts = {
            "encoding": replace(model["encoding"], columns=columns),
            "calibration": ConformalCalibration(**vars(model["calibration"])),
        }
        state["_model"] = _gaussian_model(**model | parts)
    return state


def _gaussian_model(**parts: Any) -> Model:
    count = len(parts["calibration"].scores)
    support = Support(count, rows=count)
    model = GaussianModel(
        **parts, task=NumberTask(), components=(), support=support, reference=None
    )
    return _without_rare_rows(model, support.units)


def _table(description: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    encoding = Encoding(
        columns=tuple(map(_column, description["columns"])),
        radius=description["radius"],
        **{name: arrays[name] for name in ("mean", "std", "whitening")},
    )
    return {name: restored(description[name], {}) for name in _TABLE_FIELDS} | {
        "encoding": encoding
    }


def _column(stored: dict[str, Any]) -> Column:
    """One class had the fields of every kind of column."""
    kind = next(each for each in COLUMNS if each.kind == stored["kind"])
    names = stored.keys() & {field.name for field in fields(kind)}
    return kind(**{name: restored(stored[name], {}) for name in names})


def _without_rare_rows(model: Model, rows: float) -> Model:
    """Formats 1 and 2 held the covariances of rare categories, which spell out their rows."""
    encoding = model.encoding
    if not encoding.telltale_inputs(rows).any():
        return model
    return replace(model, encoding=encoding.with_covariance(encoding.covariance, rows))
