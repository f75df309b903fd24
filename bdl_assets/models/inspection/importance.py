"""Each column's permutation importance on held-out rows, found when a model is fitted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import entr, stdtrit

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.reference import Marginal, Reference
from bdl_assets.models.rows import ModelRows
from bdl_assets.tables.disclosure import are_uneven, evenly_by_weight, smoothed

CORRELATED_ABOVE = 0.9  # by rank
_CORRELATED_ROWS = 1000
_MAX_ROWS, _LEAST_ROWS, _MAX_CELLS = 3000, 500, 50_000  # that are predicted with a column shuffled


def reference_of(
    rows: ModelRows, components: Sequence[Component], errors: dict[str, float]
) -> Reference:
    """`components` have the networks of the folds that held rows out."""
    random = generator("reference")
    return Reference(
        marginals=tuple(
            Marginal.of(column, values, rows.weights)
            for column, values in zip(rows.encoding.columns, rows.values, strict=True)
        ),
        rows=len(rows),
        importances=_importances(rows, components, random),
        correlated=_correlated(rows, rows.drawn(min(len(rows), _CORRELATED_ROWS), random)),
        errors=errors,
        weight_column=rows.table.weight_column,
        group_column=rows.folding.column if rows.folding.by == "group" else None,
        target_ends=() if rows.task.classes else tuple(smoothed(rows.observed)[[0, -1]].tolist()),
    )


def _importances(
    rows: ModelRows, components: Sequence[Component], random: np.random.Generator
) -> Array:
    """How much the absolute error, or the log loss, rises when a column is another row's."""
    columns = len(rows.table.values)
    size = np.clip(_MAX_CELLS // columns, _LEAST_ROWS, _MAX_ROWS)
    sample = random.permutation(rows.held_out)[:size]
    points = sum(each.share * _shuffled_points(rows, each, sample) for each in components)
    losses = np.stack([rows.task.point_losses(each, rows.y[sample]) for each in np.asarray(points)])
    rises, weights = losses[1:] - losses[0], rows.weights[sample] / rows.weights[sample].sum()
    means = rises @ weights
    # The standard error is robust to rows that belong together.
    units = sample if rows.folding.by == "rows" else rows.folding.units[sample]
    totals = pd.DataFrame(((rises - means[:, None]) * weights).T).groupby(units).sum().to_numpy()
    degrees = len(totals) - 1
    errors = np.sqrt(np.square(totals).sum(axis=0) * len(totals) / degrees)
    half_widths = stdtrit(degrees, 0.975) * errors
    return np.column_stack([means, means - half_widths, means + half_widths])


def _shuffled_points(rows: ModelRows, component: Component, sample: Array) -> Array:
    """[1 + column, row, target]: with the rows as they are, then with each column shuffled."""
    features, folds = component.features, rows.folds[sample]
    x, owners = features(rows.inputs, sample), rows.owners[features.sources]
    others = np.roll(x, 1, axis=0)  # the sample is in random order
    if are_uneven(weights := rows.weights[sample]):
        others = x[generator("donors").permutation(evenly_by_weight(weights, len(x)))]
    points = np.empty((1 + len(rows.table.values), len(sample), len(rows.task.classes) or 1))
    for fold in np.unique(folds):
        own, other = x[folds == fold], others[folds == fold]
        for column in range(-1, len(rows.table.values)):
            shuffled = np.where(owners == column, other, own)
            [outputs] = component.outputs(component.weights[fold, :1], shuffled)
            points[1 + column, folds == fold] = rows.task.point(component, outputs)
    return points


def _correlated(rows: ModelRows, sample: Array) -> tuple[tuple[str, ...], ...]:
    """Groups of columns that are linked by high rank correlations of their first inputs.

    Two columns of categories are linked if each one's value nearly always tells the other's.
    """
    columns = rows.encoding.columns
    values = pd.DataFrame(
        {
            column.name: pd.factorize(each[sample])[0] if each.dtype == object else each[sample]
            for column, each in zip(columns, rows.values, strict=True)
        }
    )
    names = np.array(list(values), object)
    ranks = values.rank()
    with np.errstate(all="ignore"):
        correlations = np.atleast_2d(np.corrcoef(ranks.fillna(ranks.mean()).to_numpy().T))
    linked = np.abs(correlations) > CORRELATED_ABOVE
    categories = [at for at, each in enumerate(columns) if not each.is_ordered]
    codes = values.iloc[:, categories].to_numpy(int).T
    for at, first in zip(categories, codes, strict=True):
        linked[at, categories] = [_tell_each_other(first, second) for second in codes]
    _, groups = connected_components(linked, directed=False)
    members = (tuple(names[groups == group]) for group in np.unique(groups))
    return tuple(each for each in members if len(each) > 1)


def _tell_each_other(first: Array, second: Array) -> bool:
    """Whether their mutual information is nearly all of the larger entropy."""

    if max(len(set(first)), len(set(second))) > len(first) / 10:  # rare levels tell by chance
        return False

    def entropy(codes: Array) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return float(entr(shares).sum())

    alone, together = (
        (entropy(first), entropy(second)),
        entropy(first * (second.max() + 1) + second),
    )
    return sum(alone) - together > CORRELATED_ABOVE**2 * max(alone) > 0
