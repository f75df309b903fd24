"""The whole graph of a model, from the file's inputs to its outputs."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import helper

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx.check import check
from bdl_assets.models.formats.onnx.forecast import results
from bdl_assets.models.formats.onnx.graph import Graph, Tensor, concat
from bdl_assets.models.formats.onnx.inputs import encoded
from bdl_assets.models.formats.onnx.interface import file_inputs, file_outputs, metadata
from bdl_assets.models.model import Model

_ROWS_AT_ONCE = 128  # so that memory does not grow with a batch


def to_bytes(model: Model, level: float) -> bytes:
    """The file's content, which has been checked against the model."""
    inputs, outputs = file_inputs(model), file_outputs(model, level)
    graph = Graph([each.name for each in inputs])
    numbers, strings = (
        [graph.input(each.name, dtype, ["row", 1], each.description) for each in chosen]
        for dtype, chosen in (
            (float, [each for each in inputs if each.is_number]),
            (object, [each for each in inputs if not each.is_number]),
        )
    )
    table = _in_parts(model, level, numbers, strings)
    if classes := model.task.classes:
        likeliest = table.op("ArgMax", dtype=np.int64, axis=1, keepdims=0)
        values = [graph.constant(_labels(classes)).take(likeliest), table]
        shapes: list[Any] = [["row"], ["row", len(classes)]]
    else:
        values, shapes = [table.take(at, 1) for at in range(3)], [["row"]] * 3
    proto = graph.model(dict(zip(outputs, zip(values, shapes, strict=True), strict=True)))
    described = metadata(model, level)
    helper.set_model_props(proto, described)
    proto.doc_string = described["usage"]
    proto.producer_name, proto.producer_version = "bdl-assets", version("bdl-assets")
    check(content := proto.SerializeToString(), model, level)
    return content


def _in_parts(model: Model, level: float, numbers: list[Tensor], strings: list[Tensor]) -> Tensor:
    """A loop's parts must be of one size, so a row of gaps fills up the last, or an empty one."""
    graph, rows = (first := [*numbers, *strings][0]).graph, first.size()
    parts = (rows - 1) // _ROWS_AT_ONCE + 1
    size = ((rows - 1) // parts + 1).maximum(1)
    places = (parts * size).arange().minimum(rows).reshape(parts, size, 1)

    def taker(columns: list[Tensor], gap: Any) -> Callable[[Tensor], Tensor | None]:
        if not columns:
            return lambda _: None
        # Cells are taken one by one, since ONNX Runtime gathers only the first string of a row.
        cells = concat([concat(columns, 1).reshape(-1), columns[0].like([gap] * len(columns))])
        return lambda rows: cells.take(rows * len(columns) + np.arange(len(columns)))

    numbers_of, strings_of = taker(numbers, np.nan), taker(strings, "")

    def part(number: Tensor) -> list[Any]:
        own = places.take(number)
        encoding = encoded(model, numbers_of(own), strings_of(own))
        return [True, results(model, encoding, level) + encoding.faults]

    stacked = graph.loop(parts.op("Squeeze"), part)[0]
    return stacked.reshape(-1, len(model.task.classes) or 3)[:rows]


def _labels(classes: tuple[Any, ...]) -> Array:
    labels = np.array(classes)
    return labels if labels.dtype.kind in "biuf" else np.array(list(map(str, classes)), object)
