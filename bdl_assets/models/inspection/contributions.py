"""Explaining a saved model: which columns matter, and what each adds to a row's prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import listed
from bdl_assets.core.identity import generator
from bdl_assets.models.model import Model, NewRows
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.tasks import Task
from bdl_assets.tables.encoding import owners, raw_inputs

FEW_COLUMNS = 12  # beyond, stepping through the columns costs too much, and gradients stand in
_PATHS = 192  # for each row, shared out among the components
_LEAST_PATHS = 16
_BACKGROUND_ROWS = 1000
_ROWS_AT_ONCE = 256


def importance_table(model: Model) -> pd.DataFrame:
    table = pd.DataFrame(model.explained.importances, columns=["importance", "low", "high"])
    table.insert(0, "column", [column.name for column in model.encoding.columns])
    return table.iloc[model.explained.ranking].reset_index(drop=True)


def correlation_notes(model: Model) -> list[str]:
    return [
        f"{listed(map(repr, group))} are so correlated that they stand in for each other, so how"
        " they share their importance is arbitrary."
        for group in model.explained.correlated
    ]


def contributions(model: Model, rows: NewRows) -> pd.DataFrame:
    """Estimates of Shapley values. With `base`, they sum to the prediction.

    A classifier's is the probability of the second of two classes, or else of the likeliest.
    """
    points = np.concatenate([model.points(rows.inputs[p]) for p in rows.parts()])
    targets = np.ones(len(rows), int) if points.shape[1] == 2 else points.argmax(axis=1)
    base = model.points(_evenly_spread(model, _BACKGROUND_ROWS)).mean(axis=0)[targets]
    found = sum(
        each.share * _of_component(model, each, rows.inputs, targets) for each in model.components
    )
    # Sampling and the last calibration leave a remainder. Each column takes some, by its size.
    sizes = np.abs(found) + np.finfo(float).tiny ** 0.5
    remainder = points[np.arange(len(rows)), targets] - base - np.sum(found, axis=1)
    found = found + remainder[:, None] * sizes / sizes.sum(axis=1, keepdims=True)

    own: dict[str, object] = {"base": base}
    if points.shape[1] > 2:
        own["class"] = [model.task.classes[target] for target in targets]
    names = [column.name for column in model.encoding.columns]
    for taken in own.keys() & set(names):  # programs read these two by name, so an input gives way
        names[names.index(taken)] = _unused(taken, names)
    return pd.DataFrame(found, columns=names).assign(**own)


def _of_component(model: Model, component: Component, inputs: Array, targets: Array) -> Array:
    """[row, column]. Each path leads from a typical row's features to the row's, in one network."""
    networks, features = np.concatenate(component.weights), component.features
    count, columns = max(_LEAST_PATHS, round(_PATHS * component.share)), len(model.encoding.columns)
    starts = features(_evenly_spread(model, count))
    membership = np.eye(columns)[owners(model.encoding.columns)[features.sources]]
    found, random = np.zeros((len(inputs), columns)), generator("orders")
    # Each order is followed by its reverse, which cancels the noise of pairwise interactions.
    drawn = [random.permutation(columns) for _ in range(count)]
    orders = [order[::direction] for order in drawn for direction in (1, -1)]
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        x = features(inputs[part])
        for number, start in enumerate(starts):
            weights = networks[[number % len(networks)]]
            path = _Path(model.task, component, weights, start, x, targets[part], membership)
            if columns <= FEW_COLUMNS:
                found[part] += path.by_steps(orders[number])
            else:
                found[part] += path.by_gradient((number + 0.5) / count)
    return found / count


@dataclass(frozen=True)
class _Path:
    task: Task
    component: Component
    weights: Array  # [1, parameter]
    start: Array  # [feature]
    x: Array  # [row, feature]
    targets: Array  # [row]
    membership: Array  # [feature, column]: 1 where the feature comes from the column

    def by_steps(self, order: Array) -> Array:
        """The change as each column in turn takes the row's value: a sample of Shapley values."""
        moved, changes = np.zeros(len(self.start), bool), np.empty((len(self.x), len(order)))
        before = self.task.point(self.component, self._outputs(self.start[None]))[0, self.targets]
        for column in order:
            moved |= self.membership[:, column] > 0
            points = self.task.point(
                self.component, self._outputs(np.where(moved, self.x, self.start))
            )
            after = points[np.arange(len(points)), self.targets]
            changes[:, column], before = after - before, after
        return changes

    def by_gradient(self, fraction: float) -> Array:
        """The gradient at a point of the straight line, times its length: expected gradients."""
        step = self.x - self.start
        on_path = self.start + fraction * step
        slopes = self.task.slopes(self.component, self._outputs(on_path), self.targets)
        return (
            self.component.input_gradient(self.weights[0], on_path, slopes) * step
        ) @ self.membership

    def _outputs(self, x: Array) -> Array:
        return self.component.outputs(self.weights, x)[0]


def _evenly_spread(model: Model, count: int) -> Array:
    """The inputs of a Latin hypercube over the columns' distributions."""
    random, marginals = generator("paths"), model.explained.marginals
    chosen = [random.permutation(each.spread(count)) for each in marginals]
    return raw_inputs(model.encoding.columns, chosen)


def _unused(name: str, names: list[str]) -> str:
    while name in names:
        name += "_"
    return name
