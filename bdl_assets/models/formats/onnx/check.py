"""Running a file against its model on made-up rows, before it is written."""

import numpy as np
import onnxruntime

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import RunError
from bdl_assets.core.identity import generator
from bdl_assets.models.formats.onnx.inputs import DAY
from bdl_assets.models.formats.onnx.interface import FileInput, file_inputs
from bdl_assets.models.formats.onnx.levels import level_names, read_strings
from bdl_assets.models.model import Model
from bdl_assets.tables.categories import CONCEALED
from bdl_assets.tables.columns import DateColumn, NumberColumn
from bdl_assets.tables.encoding import raw_inputs
from bdl_assets.tables.values import placeholders
from bdl_assets.tables.zones import offsets_in

_ROWS = 64
_TOLERANCE = 1e-3  # of the predictions' deviation, or in probability


def check(content: bytes, model: Model, level: float) -> None:
    cells = {each.name: _made_up(model, each) for each in file_inputs(model)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    outputs = session.run(None, {name: fed[:, None] for name, (fed, _) in cells.items()})
    inputs = raw_inputs(model.encoding.columns, [values for _, values in cells.values()])
    prediction = model.forecast(inputs)[0]
    if model.task.classes:
        errors = np.abs(outputs[1] - prediction).max(axis=1)
    else:
        deviation = np.sqrt(prediction.mean.var() + np.square(prediction.std).mean())
        expected = np.array([prediction.mean, *prediction.interval(level)])
        differences = np.abs(np.array(outputs) - expected)
        differences[1:] -= (expected[1:] % 1 == 0).all()  # a whole number may round the other way
        errors = differences.max(axis=0) / max(deviation, 1e-300)
    # Rounding may also put one row's quantile on the other side of a lump's threshold.
    if np.isnan(errors).any() or (errors > _TOLERANCE).sum() > 1:
        raise RunError(
            f"Under ONNX Runtime {onnxruntime.__version__}, the file would differ from the model by"
            f" {errors.max():.2%}, so none was written. This is a fault of bdl-assets."
        )


def _made_up(model: Model, file_input: FileInput) -> tuple[Array, Array]:
    """Cells as the file takes them, and as the model reads them. A few of them are unusual."""
    column, random = file_input.column, generator("made-up rows", file_input.name)
    unusual = random.random(_ROWS) < 0.5 / len(model.encoding.columns)
    if not isinstance(column, NumberColumn):
        names = [name for name in level_names(column) if not name.startswith(CONCEALED)] or ["new"]
        usual = [names[at] for at in random.integers(len(names), size=_ROWS)]
        others = [("", "A new one", f"{name}\t")[at % 3] for at, name in enumerate(usual)]
        strings = np.where(unusual, np.array(others, object), np.array(usual, object))
        return strings, read_strings(model, column, list(strings))
    shares = np.where(unusual, random.choice([np.nan, -0.3, 1.3], _ROWS), random.random(_ROWS))
    values = column.low + shares * (column.high - column.low)
    if column.codes:
        values = np.where(unusual, values, random.choice(column.codes, _ROWS))
    if column.kind == "exposure":
        return (np.nan_to_num(values).clip(column.fill / 100),) * 2
    if column.kind == "number":
        missing = np.isin(values, placeholders(model.na, model.decimal))
        return values, np.where(missing, np.nan, values)
    seconds = (values * DAY).round()
    days = seconds / DAY
    if isinstance(column, DateColumn) and file_input.clock == "UTC":
        days = days + (offsets_in(column.zone, days) if column.zone else sum(column.offsets)) / 1440
    return seconds, days
