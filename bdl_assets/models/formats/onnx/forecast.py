"""A model's forecast, as in `models.model`, with a branch for each kind of unusual row."""

import numpy as np

from bdl_assets.models.formats.gaussian_model import GaussianModel
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.models.formats.onnx.inputs import EncodedRows
from bdl_assets.models.formats.onnx.networks import Pooling, stacked_outputs
from bdl_assets.models.formats.onnx.tasks import GRAPHS, Epistemic, TaskGraph
from bdl_assets.models.model import Model
from bdl_assets.models.predict.distance import DISTANCE_UNIT
from bdl_assets.tables.encoding import MAX_Z_SCORE


def results(model: Model, rows: EncodedRows, level: float) -> Tensor:
    """[row, (mean, lower, upper)], or the probabilities."""
    if isinstance(model, GaussianModel):
        return _of_format_1(model, rows.inputs, level)
    task = GRAPHS[type(model.task)](model)
    return task.results(_forecast(model, task, rows.inputs, rows.doubts), level)


def _forecast(model: Model, task: TaskGraph, inputs: Tensor, doubts: Tensor | None) -> Tensor:
    """Rows with stand-ins for their levels go through the networks after all others."""
    graph, rows = inputs.graph, inputs.size()
    if doubts is None:
        return _spread_out(model, task, inputs, *task.predict(inputs))
    doubt = doubts.max()
    any_doubt = (doubt > 0).any()
    varied = graph.when(any_doubt, lambda: _with_stand_ins(model, inputs, doubts), inputs)
    usual, epistemic = task.predict(varied)

    def of_doubtful() -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        chosen = (doubt > 0).places()
        points = task.point(usual[rows:]).reshape(len(model.stand_ins[0].inputs), chosen.size(), -1)
        return chosen, (usual.take(chosen), points, doubt.take(chosen))

    def among() -> Tensor:
        chosen, arguments = of_doubtful()
        return usual[:rows].put(chosen, task.among(*arguments))

    def with_doubt() -> Tensor:
        variances = epistemic()[:rows]

        def added() -> Tensor:
            chosen, arguments = of_doubtful()
            return variances.put(chosen, task.added_among(*arguments), "add")

        return graph.when(any_doubt, added, variances)

    return _spread_out(model, task, inputs, graph.when(any_doubt, among, usual), with_doubt)


def _with_stand_ins(model: Model, inputs: Tensor, doubts: Tensor) -> Tensor:
    """The rows, and then the doubtful ones again for each level that stands in."""
    count, width = len(model.stand_ins[0].inputs), len(model.encoding.mean)
    levels, owners = np.zeros((count, 1, width)), np.full(width, -1)
    for at, each in enumerate(model.stand_ins):
        own = slice(each.first, each.first + each.inputs.shape[1])
        levels[:, 0, own], owners[own] = each.inputs[np.arange(count) * (2 * at + 1) % count], at
    chosen = (doubts.max() > 0).places()
    replaced = (doubts.take(chosen).take(owners, 1) > 0) & (owners >= 0)
    return concat([inputs, inputs.take(chosen).mask(replaced, levels).reshape(-1, width)])


def _spread_out(
    model: Model, task: TaskGraph, inputs: Tensor, prediction: Tensor, epistemic: Epistemic
) -> Tensor:
    gaps = [(reach, *gap) for reach in model.reaches if reach.growth > 0 for gap in reach.gaps]
    if not gaps:
        return prediction
    reaches, starts, ends = zip(*gaps, strict=True)
    x = inputs.take([each.input for each in reaches], 1)
    inside = (x > starts) & (x < ends)

    def wider() -> Tensor:
        distances = (x - starts).minimum(ends - x).where(inside, 0)
        u = (distances / [each.spread * DISTANCE_UNIT for each in reaches]).minimum(1e3)
        shape = u.mask(x.graph.constant([each.is_time for each in reaches]), (u.sqrt() + u) / 2)
        return task.spread_out(prediction, epistemic, (shape * [r.growth for r in reaches]).max())

    return x.graph.when(inside.any(), wider, prediction)


def _of_format_1(model: GaussianModel, inputs: Tensor, level: float) -> Tensor:
    encoding, calibration, members = model.encoding, model.calibration, model.weights.shape[1]
    x = ((inputs - encoding.mean) / encoding.std).fill(0).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    outputs = stacked_outputs(model.network, model.weights, x.cast(np.float32)).cast(float)
    pooling = Pooling.of([model.weights])
    mean, spread = pooling.moments(outputs.take(0, 2))
    noise = pooling.folds @ outputs.take(1, 2).clip(-30, 30).exp()
    spread = calibration.spread * members / max(members - 1, 1) * spread
    std = (pooling.components @ (spread + calibration.noise * noise)).sqrt()
    # Its intervals are the same number of deviations wide in every row.
    example = model.forecast(encoding.mean[None])[0]
    reach = ((example.interval(level)[1] - example.mean) / example.std).item()
    standardised = pooling.components @ mean + std * [[0], [-reach], [reach]]
    return (model.y_mean + model.y_std * standardised).transpose(1, 0)
