"""What each kind of target predicts, as in `models.tasks`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from bdl_assets.models.formats.onnx import heads, quantiles
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.models.formats.onnx.networks import Pooling, component_outputs
from bdl_assets.models.formats.onnx.rates import Scattered
from bdl_assets.models.model import Model
from bdl_assets.models.predict.probabilities import LEAST_PROBABILITY
from bdl_assets.models.predict.quantiles import KNOTS
from bdl_assets.models.tasks import ClassTask, CountTask, NumberTask, RateTask
from bdl_assets.models.tasks.task import Task

# It writes the epistemic uncertainty, which only unusual rows need, into the branch that calls it.
Epistemic = Callable[[], Any]


@dataclass(frozen=True)
class TaskGraph(ABC):
    """The methods of a `Task`, on tensors. A prediction is [row, knot] or [row, class]."""

    model: Model

    @abstractmethod
    def predict(self, inputs: Tensor) -> tuple[Tensor, Epistemic]: ...

    @abstractmethod
    def point(self, prediction: Tensor) -> Tensor: ...

    @abstractmethod
    def among(self, prediction: Tensor, points: Tensor, doubt: Tensor) -> Tensor: ...

    def added_among(self, prediction: Tensor, points: Tensor, doubt: Tensor) -> Any:
        """The epistemic uncertainty that `among` adds, if `spread_out` needs it."""
        return 0

    @abstractmethod
    def spread_out(self, prediction: Tensor, epistemic: Epistemic, growth: Tensor) -> Tensor:
        """`growth` is the square of each row's factor, less 1."""

    @abstractmethod
    def results(self, prediction: Tensor, level: float) -> Tensor:
        """[row, (mean, lower, upper)], or the probabilities."""


class ClassGraph(TaskGraph):
    def predict(self, inputs: Tensor) -> tuple[Tensor, Epistemic]:
        components, scaling = self.model.components, self.model.calibration.scaling
        outputs = concat(component_outputs(components, inputs)).cast(float)
        pooled = Pooling.of([each.weights for each in components]).logarithms(outputs, 1e-30)
        factors, biases, shares = (
            np.array(values).reshape(len(components), 1, -1)
            for values in zip(
                *((c.calibration.factor, c.calibration.biases, c.share) for c in components),
                strict=True,
            )
        )
        mixed = ((factors * pooled + biases).op("Softmax") * shares).sum(0, keep=False)
        logits = scaling.factor * mixed.maximum(LEAST_PROBABILITY).log() + scaling.biases
        return logits.op("Softmax"), lambda: None

    def point(self, prediction: Tensor) -> Tensor:
        return prediction

    def among(self, prediction: Tensor, points: Tensor, doubt: Tensor) -> Tensor:
        return prediction + doubt * (points.mean(0, keep=False) - prediction)

    def spread_out(self, prediction: Tensor, epistemic: Epistemic, growth: Tensor) -> Tensor:
        logits = prediction.maximum(LEAST_PROBABILITY).log() / (1 + growth).sqrt()
        return logits.op("Softmax").where(growth > 0, prediction)

    def results(self, prediction: Tensor, level: float) -> Tensor:
        return prediction


class NumberGraph(TaskGraph):
    @property
    def _task(self) -> Any:
        return self.model.task

    def _mixture(self, inputs: Tensor) -> tuple[Tensor, Epistemic]:
        components, floor = sorted(self.model.components, key=heads.head_kind), self._task.floor
        outputs = component_outputs(components, inputs)
        raw = heads.raw_quantiles(components, outputs).transpose(1, 0, 2).reshape(0, -1)
        logits = np.array([each.calibration.logits for each in components])
        parts = quantiles.at_logits(raw, logits, floor).reshape(0, -1, len(KNOTS))
        first, shares = parts.take(0, 1), np.array([[each.share] for each in components])
        mixed = first + ((parts - first[:, None]) * shares).sum(1, keep=False)
        values = quantiles.calibrated(
            quantiles.bounded(mixed, floor), self.model.calibration, floor
        )
        return values, lambda: heads.disagreement(
            components, map(heads.centres, components, outputs)
        )

    def predict(self, inputs: Tensor) -> tuple[Tensor, Epistemic]:
        """The rows by which the trend is found go through the networks with all others."""
        graph, task, rows = inputs.graph, self._task, inputs.size()
        low, high = task.input_range
        has_edges = ~np.isnan(low)
        low, high = np.where(has_edges, low, -np.inf), np.where(has_edges, high, np.inf)
        outside = (inputs < low) | (inputs > high)
        any_beyond = outside.any()

        def steps() -> tuple[Tensor, Tensor, Tensor, Tensor]:
            """The rows beyond the range, all rows' edges, and the former's steps and reaches."""
            beyond = outside.max().places()
            edge = inputs.maximum(low).minimum(high).where(outside, inputs)
            step = (inputs - edge).where(outside, 0).take(beyond)
            step = step.maximum(low - high).minimum(high - low)
            return beyond, edge, step, (step.abs() / np.where(high > low, high - low, 1)).max()

        def with_trend_rows() -> Tensor:
            beyond, edge, step, reach = steps()
            own = edge.take(beyond)
            return concat([edge, own - step, own - step / reach.where(reach > 0, 1)])

        values, disagreement = self._mixture(graph.when(any_beyond, with_trend_rows, inputs))

        def trends() -> tuple[Tensor, Tensor, Tensor]:
            """The rows beyond the range, how far they move, and the variance that this adds."""
            (beyond, _, _, reach), means = steps(), quantiles.mean(values)
            rises = means.take(beyond) - means[rows:].reshape(2, -1, 1)
            near, far = rises.take(0), reach * rises.take(1)
            median = near.minimum(far).maximum(near.maximum(far).minimum(0))
            return beyond, median, near.square().maximum(far.square())

        def moved() -> Tensor:
            beyond, move, added = trends()
            variances = disagreement().take(beyond) + added
            new = quantiles.moved(values.take(beyond), move, variances, task.floor)
            return values[:rows].put(beyond, new)

        def epistemic() -> Tensor:
            variances = disagreement()[:rows]

            def with_trends() -> Tensor:
                beyond, _, added = trends()
                return variances.put(beyond, added, "add")

            return graph.when(any_beyond, with_trends, variances)

        prediction = graph.when(any_beyond, moved, values)
        return quantiles.bounded(prediction, ceiling=task.ceiling), epistemic

    def point(self, prediction: Tensor) -> Tensor:
        return quantiles.mean(prediction, self._task.whole)

    def among(self, prediction: Tensor, points: Tensor, doubt: Tensor) -> Tensor:
        return self._widened(prediction, self.added_among(prediction, points, doubt))

    def added_among(self, prediction: Tensor, points: Tensor, doubt: Tensor) -> Tensor:
        return doubt * (points - self.point(prediction)).square().mean(0, keep=False)

    def spread_out(self, prediction: Tensor, epistemic: Epistemic, growth: Tensor) -> Tensor:
        total = self._variance(prediction)
        return self._widened(prediction, (total - epistemic()).maximum(total / 20) * growth)

    def _variance(self, prediction: Tensor) -> Tensor:
        return quantiles.variance(prediction, self._task.whole)

    def _widened(self, prediction: Tensor, variances: Tensor) -> Tensor:
        wider = quantiles.moved(prediction, None, variances, self._task.floor)
        return quantiles.bounded(wider.where(variances > 0, prediction), ceiling=self._task.ceiling)

    def results(self, prediction: Tensor, level: float) -> Tensor:
        logits = logit(np.array([1 - level, 1 + level]) / 2)
        ends = quantiles.at_logits(prediction, logits, self._task.floor)
        return concat([self.point(prediction), ends.round() if self._task.whole else ends], 1)


class RateGraph(NumberGraph):
    """A prediction is [row, (mean, added variance)]."""

    def predict(self, inputs: Tensor) -> tuple[Tensor, Epistemic]:
        components = self.model.components
        exposure = inputs.take([components[0].features.exposure], 1)
        centres = [
            (logits.cast(float) @ [[-1], [1]]).clip(-20, 10).exp() * (each.head.rate * exposure)
            for each, logits in zip(components, component_outputs(components, inputs), strict=True)
        ]
        pooling = Pooling.of([each.weights for each in components])
        shares = [each.share for each in components] @ pooling.components @ pooling.folds
        mean = (concat(centres) * shares[:, None, None]).sum(0, keep=False)
        prediction = mean * [self.model.calibration.factor, 0]
        return prediction, lambda: heads.disagreement(components, centres)

    def point(self, prediction: Tensor) -> Tensor:
        return prediction[:, :1]

    def _scattered(self, prediction: Tensor) -> Scattered:
        return Scattered.of(self.model.calibration, *prediction.split([1, 1], 1))

    def _variance(self, prediction: Tensor) -> Tensor:
        return self._scattered(prediction).variance()

    def _widened(self, prediction: Tensor, variances: Tensor) -> Tensor:
        return prediction + variances * [0, 1]

    def results(self, prediction: Tensor, level: float) -> Tensor:
        ends = self._scattered(prediction).at([(1 - level) / 2, (1 + level) / 2])
        return concat([self.point(prediction), ends], 1)


GRAPHS: dict[type[Task], Callable[[Model], TaskGraph]] = {
    ClassTask: ClassGraph,
    CountTask: NumberGraph,
    NumberTask: NumberGraph,
    RateTask: RateGraph,
}
