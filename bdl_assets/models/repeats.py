"""Rows that repeat others, and how they are kept from vouching for each other across folds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator, random_key
from bdl_assets.models.folds import FOLDS, MIN_WEIGHTED_ROWS, Folding
from bdl_assets.models.table import Table
from bdl_assets.tables.columns import Column

_FULL = 0.5  # the share of all possible inputs from which a table is taken to have them all
_NEARLY_ALL = 0.8  # of the different inputs, which one category then tells apart by itself
_SINGLE_INPUTS, _SINGLE_ROWS = 0.15, 0.1  # the least and the greatest share that occurs once
_MAX_SPLIT_ROWS = 500


@dataclass(frozen=True)
class Arranged:
    """A table's rows in a random order that depends only on their content and the seed."""

    positions: Array  # [row]: its index in the table
    weights: Array
    folding: Folding
    copies: int = 0  # rows that were merged into an equal one


def arranged(table: Table, weights: Array, seed: int) -> Arranged:
    """Rows with equal inputs share a fold, since a new row will seldom have been seen.

    Where the table shows that it will have been, the rows go their own ways.
    """
    frame = pd.DataFrame(dict(enumerate(table.values.values())))
    key = np.uint64(random_key("rows", seed))
    inputs, whole = (
        pd.util.hash_array(pd.util.hash_pandas_object(each, index=False).to_numpy() ^ key)
        for each in (frame, frame.assign(y=table.y))
    )
    order, distinct = np.lexsort([weights, whole]), len(np.unique(inputs))
    if distinct == len(order):
        return _by_rows(order, weights[order])
    # A few inputs are the settings of a design, unless there are more columns than settings.
    are_few = distinct < FOLDS and not MIN_WEIGHTED_ROWS <= distinct < frame.shape[1]
    is_full = are_few or _new_rows_repeat(table.columns, frame, inputs)
    are_copies = distinct == len(np.unique(whole)) == frame.nunique().max()
    if are_copies and not are_few and (not is_full or distinct > len(order) / 2):
        _, firsts, original = np.unique(whole, return_index=True, return_inverse=True)
        merged = _by_rows(firsts, np.bincount(original, weights))
        return replace(merged, copies=len(order) - distinct)
    if is_full or distinct < FOLDS:
        return _counts_split(order, weights, seed)
    units = np.unique(inputs[order], return_inverse=True)[1]
    return Arranged(order, weights[order], Folding(by="inputs", column=None, units=units))


def _by_rows(positions: Array, weights: Array) -> Arranged:
    return Arranged(positions, weights, Folding("rows", None, np.arange(len(positions))))


def _new_rows_repeat(columns: tuple[Column, ...], frame: pd.DataFrame, inputs: Array) -> bool:
    """Whether a new row will have inputs that were seen, or else a level that is plainly new."""
    counts = np.unique(inputs, return_counts=True)[1]
    categories = [at for at, column in enumerate(columns) if not column.is_ordered]
    if (frame[categories].nunique() >= _NEARLY_ALL * len(counts)).any():
        return True
    possible = _possible_inputs(columns, frame)
    # Cases that were observed, and not designed, thin out to inputs that occur once. Those tell
    # how often a new one will come (Good 1953).
    singles = (counts == 1).sum()
    were_observed = _SINGLE_INPUTS * len(counts) < singles < _SINGLE_ROWS * len(inputs)
    return bool(len(counts) >= _FULL * possible or (possible < np.inf and were_observed))


def _possible_inputs(columns: tuple[Column, ...], frame: pd.DataFrame) -> float:
    """A column that the others determine adds no possibilities, and a measured one endless."""
    discrete: dict[int, bool] = {}
    frame, one_hot = frame.copy(), None
    for at, column in enumerate(columns):
        values = np.unique(frame[at].dropna()) if column.is_ordered else np.zeros(1)
        discrete[at] = len(values) <= 2 or bool((np.diff(values) == 1).all())
        if values.tolist() != [0, 1]:
            one_hot = None
        elif one_hot is None or (frame[one_hot] * frame[at]).any():
            one_hot = at
        else:  # neighbouring indicators that exclude each other are one category
            frame[one_hot] += (1 + at) * frame.pop(at)

    levels = frame.nunique(dropna=False)
    joint, possible = np.zeros(len(frame), np.int64), 1.0
    for at in sorted(frame, key=lambda at: (not discrete[at], -levels[at])):
        codes = pd.factorize(frame[at], use_na_sentinel=False)[0]
        finer = pd.factorize(joint * levels[at] + codes)[0]
        if finer.max() > joint.max():
            joint, possible = finer, possible * (levels[at] if discrete[at] else np.inf)
    return possible


def _counts_split(order: Array, weights: Array, seed: int) -> Arranged:
    """A few rows whose weights count cases share those out among the folds, as the cases would."""
    counts = weights[order]
    if len(order) > _MAX_SPLIT_ROWS or (counts % 1).any() or counts.mean() < 2:
        return _by_rows(order, counts)
    parts = generator("counts", seed).multinomial(counts.astype(np.int64), [1 / FOLDS] * FOLDS)
    rows, folds = np.nonzero(parts)
    folding = Folding(by="counts", column=None, units=np.unique(folds, return_inverse=True)[1])
    return Arranged(order[rows], parts[rows, folds].astype(float), folding)
