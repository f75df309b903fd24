"""Explaining a saved model: which columns matter, and what each adds to a row's prediction."""

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import listed
from bdl_assets.core.identity import generator
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.tables.encoding import owners, raw_inputs
from bdl_assets.tabular.components import Component
from bdl_assets.tabular.mixture_models import ClassMixture, MixtureModel
from bdl_assets.tabular.model import Model, NewRows

_PATHS = 128  # for each row, shared out among the components
_LEAST_PATHS = 16
_ROWS_AT_ONCE = 256


def explainable(model: Model) -> MixtureModel:
    if not isinstance(model, MixtureModel):
        raise InputError("A model of format 1 kept nothing to explain itself by. Fit it again.")
    return model


def importance_table(model: MixtureModel) -> pd.DataFrame:
    table = pd.DataFrame(model.reference.importances, columns=["importance", "low", "high"])
    table.insert(0, "column", [column.name for column in model.encoding.columns])
    return table.iloc[model.reference.ranking].reset_index(drop=True)


def correlation_notes(model: MixtureModel) -> list[str]:
    return [
        f"{listed(map(repr, group))} are so correlated that they stand in for each other, so how"
        " they share their importance is arbitrary."
        for group in model.reference.correlated
    ]


def background(model: MixtureModel) -> Array:
    """The inputs of rows whose columns are drawn independently from the table's."""
    return raw_inputs(model.encoding.columns, list(model.reference.values.T))


def contributions(model: MixtureModel, rows: NewRows) -> pd.DataFrame:
    """Expected gradients, an estimate of Shapley values. With `base`, they sum to the prediction.

    A classifier's is the probability of the second of two classes, or else of the likeliest.
    """
    typical = background(model)
    points = np.concatenate([model.point_and_uncertainty(rows.inputs[p])[0] for p in rows.parts()])
    targets = np.ones(len(rows), int) if points.shape[1] == 2 else points.argmax(axis=1)
    base = model.point_and_uncertainty(typical)[0].mean(axis=0)[targets]
    found = sum(
        each.share * _expected_gradients(model, each, rows.inputs, typical, targets)
        for each in model.components
    )
    # Sampling and the last calibration leave a remainder. Each column takes some, by its size.
    sizes = np.abs(found) + np.finfo(float).tiny ** 0.5
    remainder = points[np.arange(len(rows)), targets] - base - np.sum(found, axis=1)
    found = found + remainder[:, None] * sizes / sizes.sum(axis=1, keepdims=True)

    table = pd.DataFrame(found, columns=[column.name for column in model.encoding.columns])
    table[_unused("base", table)] = base
    if isinstance(model, ClassMixture) and len(model.classes) > 2:
        table[_unused("class", table)] = [model.classes[target] for target in targets]
    return table


def _expected_gradients(
    model: MixtureModel, component: Component, inputs: Array, typical: Array, targets: Array
) -> Array:
    """[row, column]. Each path runs straight from a typical row's features, through one network."""
    predictor, engine = component.predictor, FusedEngine()
    networks, features = np.concatenate(component.weights), predictor.features
    paths = max(_LEAST_PATHS, round(_PATHS * component.share))
    starts = features(_evenly_spread(model, paths))
    # Random starts would be off centre, which would shift every row's contributions alike.
    starts += features(typical).mean(axis=0) - starts.mean(axis=0)
    fractions = (np.arange(paths, dtype=np.float32) + 0.5) / paths
    by_feature = np.zeros((len(inputs), len(features)))
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        x = features(inputs[part])
        for path, (start, fraction) in enumerate(zip(starts, fractions, strict=True)):
            weights, step = networks[[path % len(networks)]], x - start
            on_path = start + fraction * step
            slopes = component.slopes(predictor.outputs(weights, on_path, engine)[0], targets[part])
            # The engine's float32 might not hold the target's units.
            scale = np.abs(slopes).max() or 1.0
            [gradients] = engine.input_gradient(
                predictor.network, weights, on_path[None], slopes[None] / scale
            )
            by_feature[part] += scale * (gradients * step)
    columns = owners(model.encoding.columns)[features.source]
    return by_feature @ np.eye(len(model.encoding.columns))[columns] / paths


def _evenly_spread(model: MixtureModel, count: int) -> Array:
    """The inputs of a Latin hypercube over the columns' distributions."""
    values = np.sort(model.reference.values, axis=0)
    chosen = values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]
    return raw_inputs(model.encoding.columns, list(generator("paths").permuted(chosen, axis=0).T))


def _unused(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name += "_"
    return name
