"""How often a model's intervals held on rows that its networks had not seen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.stats import binom

from bdl_assets.core.arrays import Array
from bdl_assets.models.model import Model
from bdl_assets.models.rows import ModelRows
from bdl_assets.tables.columns import Column, NumberColumn
from bdl_assets.tables.disclosure import smoothed
from bdl_assets.tables.outliers import lone_values
from bdl_assets.tables.text import TextColumn
from bdl_assets.tabular.coverage_check import LEVEL
from bdl_assets.tabular.held_out import HeldOut
from bdl_assets.tabular.targets import report_of

_MAX_COLUMNS, _MAX_CATEGORIES = 6, 6  # that define regions

_Region = tuple[str, str, Array]  # what it is split by, its range or category, and its rows


def coverage_table(rows: ModelRows, held_out: HeldOut, model: Model) -> pd.DataFrame:
    """The rows of `coverages`: over all held-out rows at each level, and by region at 90%."""
    weights = held_out.predictions["weight"].to_numpy()
    counts = [
        _coverage(None, None, level, covered.to_numpy(), weights)
        for level, covered in held_out.covered.items()
        if level == LEVEL or model.support.allows(level)
    ]
    covered = held_out.covered[LEVEL].to_numpy()
    for split_by, region, inside in _regions(rows, held_out.predictions, model.explained.ranking):
        counts.append(_coverage(split_by, region, LEVEL, covered[inside], weights[inside]))
    return pd.DataFrame(counts).rename_axis("position").reset_index()


def repeated_rows(inputs: Array, y: Array, folds: Array) -> tuple[int, int]:
    """Count the rows whose inputs occur in another fold, and those whose target does too."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(inputs), index=False)
    rows = pd.DataFrame({"inputs": hashes, "y": y, "fold": folds})
    same_inputs, same_rows = (
        int((rows.groupby(keys)["fold"].transform("nunique") > 1).sum())
        for keys in (["inputs"], ["inputs", "y"])
    )
    return same_inputs, same_rows


def _coverage(
    split_by: str | None, region: str | None, level: float, covered: Array, weights: Array
) -> dict[str, object]:
    effective_rows = round(weights.sum() ** 2 / np.square(weights).sum())
    low, high = np.array(binom.interval(0.95, effective_rows, level)) / effective_rows
    return {
        "split_by": split_by,
        "region": region,
        "level": level,
        "n": effective_rows,
        "coverage": np.average(covered, weights=weights),
        "band_low": low,
        "band_high": high,
    }


def _regions(rows: ModelRows, predictions: pd.DataFrame, main: Array) -> Iterator[_Region]:
    """`main` are the columns' indices, the most important first."""
    for title, name in report_of(rows.task).regions.items():
        if is_numeric_dtype(values := predictions[name]):
            yield from _quartiles(NumberColumn(name=title), values.to_numpy())
        else:
            yield from ((title, each, (values == each).to_numpy()) for each in sorted(set(values)))
    if rows.folding.by == "time":
        folds = predictions["fold"].to_numpy(float)
        yield from _quartiles(NumberColumn(name="the fold in time"), folds)
    for at in np.sort(main[:_MAX_COLUMNS]):
        column, values = rows.encoding.columns[at], rows.values[at][predictions.index]
        if isinstance(column, TextColumn):
            continue
        if column.is_ordered:
            yield from _quartiles(column, values)
            continue
        for code in sorted(pd.Series(values).value_counts().index[:_MAX_CATEGORIES]):
            yield column.name, column.in_words(code), values == code


def _quartiles(column: Column, values: Array) -> Iterator[_Region]:
    known = ~np.isnan(values)
    if known.any():
        quartiles = np.searchsorted(np.quantile(values[known], [0.25, 0.5, 0.75]), values)
        # A lone value would show at the end of the last region.
        alone = lone_values(values)
        curve = smoothed(np.where(alone, values.clip(*smoothed(values[~alone])[[0, -1]]), values))
        in_order = np.sort(quartiles[known])
        for quartile in np.unique(in_order):
            ends = map(column.in_words, curve[in_order == quartile][[0, -1]])
            yield column.name, " to ".join(dict.fromkeys(ends)), known & (quartiles == quartile)
    if not known.all():
        yield column.name, "missing", ~known
