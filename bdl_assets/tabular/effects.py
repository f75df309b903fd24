"""How a model's prediction, and its uncertainty, depend on each column: for the report."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.inspection.contributions import importance_table
from bdl_assets.models.model import Model
from bdl_assets.models.rows import ModelRows
from bdl_assets.tables.columns import Column
from bdl_assets.tables.text import TextColumn

MAX_COLUMNS, _MAX_CLASSES = 6, 4  # whose effects are found
_MAX_CATEGORIES, _LEVELS = 8, np.linspace(0.02, 0.98, 17)
_AVERAGED_ROWS, _SHUFFLED_ROWS, _GRID_ROWS = 60, 150, 1000


def importances(model: Model, rows: ModelRows) -> pd.DataFrame:
    """The rows of `importances`."""
    inputs = rows.inputs[rows.drawn(_SHUFFLED_ROWS, generator("uncertainty"))]
    usual, others = model.uncertainties(inputs), np.roll(inputs, 1, axis=0)
    changes = [
        np.abs(model.uncertainties(np.where(rows.owners == at, others, inputs)) - usual)
        for at in model.explained.ranking
    ]
    table = importance_table(model).rename(columns={"column": "input"})
    return table.assign(uncertainty=np.mean(changes, axis=1) / (usual.mean() or 1))


def effects(model: Model, rows: ModelRows) -> pd.DataFrame:
    """The rows of `effects`: partial dependence on the main columns, by each fold's networks."""
    curves = list(_effects(model, rows))
    return (
        pd.concat(curves, ignore_index=True) if curves else pd.DataFrame({"input": []}, dtype=str)
    )


def _effects(model: Model, rows: ModelRows) -> Iterator[pd.DataFrame]:
    inputs = rows.inputs[rows.drawn(_AVERAGED_ROWS, generator("effects"))]
    folds = [_one_fold(model, fold) for fold in range(len(model.components[0].weights))]
    is_text = np.array([isinstance(each, TextColumn) for each in model.encoding.columns])
    ranking = model.explained.ranking[~is_text[model.explained.ranking]]
    mattering = ranking[model.explained.importances[ranking, 1] > 0]
    for at in mattering[:MAX_COLUMNS] if len(mattering) else ranking[:1]:
        column = model.encoding.columns[at]
        grid = _grid(column, model.explained.marginals[at].spread(_GRID_ROWS))
        varied = np.tile(inputs, (len(grid), 1))
        varied[:, rows.owners == at] = np.repeat(column.inputs(grid), len(inputs), axis=0)
        points = np.stack([each.points(varied) for each in folds])
        curves = points.reshape(len(folds), len(grid), len(inputs), -1).mean(axis=2)
        for target, label in _targets(rows):
            yield pd.DataFrame(
                {
                    "input": column.name,
                    "kind": column.kind,
                    "label": pd.array([label] * len(grid), "str"),
                    "value": grid,
                    "written": [column.in_words(value) for value in grid],
                    "mean": curves[..., target].mean(axis=0),
                    "low": curves[..., target].min(axis=0),
                    "high": curves[..., target].max(axis=0),
                }
            )


def _one_fold(model: Model, fold: int) -> Model:
    parts = tuple(replace(each, weights=each.weights[[fold]]) for each in model.components)
    return replace(model, components=parts)


def _grid(column: Column, values: Array) -> Array:
    if not column.is_ordered:
        return np.sort(pd.Series(values).value_counts().index[:_MAX_CATEGORIES])
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
    return np.unique(np.quantile(known, _LEVELS, method="nearest"))


def _targets(rows: ModelRows) -> list[tuple[int, str | None]]:
    """The mean, the second of two classes, or the commonest of more."""
    if not (classes := rows.task.classes):
        return [(0, None)]
    shown = (
        [1]
        if len(classes) == 2
        else np.sort(np.argsort(-np.bincount(rows.y, rows.weights))[:_MAX_CLASSES])
    )
    return [(int(at), str(classes[at])) for at in shown]
