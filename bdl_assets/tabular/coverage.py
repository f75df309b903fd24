"""How often a model's intervals held on rows that its networks had not seen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binom

from bdl_assets.core.arrays import Array
from bdl_assets.core.disclosure import smoothed
from bdl_assets.tabular.coverage_check import BY_CLASS, LEVEL
from bdl_assets.tabular.held_out import HeldOut
from bdl_assets.tabular.mixture_models import MixtureModel
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.tabular.wording import cell_in_words, value_in_words

_MAX_COLUMNS, _MAX_CATEGORIES = 6, 6  # that define regions

_Region = tuple[str, str, Array]  # what it is split by, its range or category, and its rows


def coverage_table(rows: ModelRows, held_out: HeldOut, model: MixtureModel) -> pd.DataFrame:
    """The rows of `coverages`: over all held-out rows at each level, and by region at 90%."""
    weights = held_out.predictions["weight"].to_numpy()
    counts = [
        _coverage(None, None, level, covered.to_numpy(), weights)
        for level, covered in held_out.covered.items()
        if level == LEVEL or model.support.allows(level)
    ]
    covered = held_out.covered[LEVEL].to_numpy()
    for split_by, region, inside in _regions(rows, held_out.predictions, model.reference.ranking):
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
    table = rows.table
    if table.classes:
        y = rows.y[predictions.index]
        yield from ((BY_CLASS, str(table.classes[at]), y == at) for at in np.unique(y))
    else:
        yield from _quartiles("the prediction", predictions["mean"].to_numpy(), "number")
        yield from _quartiles("its deviation", predictions["std"].to_numpy(), "number")
    if rows.folding.by == "time":
        yield from _quartiles("the fold in time", predictions["fold"].to_numpy(float), "number")
    positions = rows.positions[predictions.index]
    for column in (table.encoding.columns[at] for at in np.sort(main[:_MAX_COLUMNS])):
        values = pd.Series(table.values[column.name][positions])
        if column.kind != "category":
            yield from _quartiles(column.name, values.to_numpy(), column.kind)
            continue
        for code in sorted(values.value_counts().index[:_MAX_CATEGORIES]):
            yield column.name, cell_in_words(column, code), (values == code).to_numpy()


def _quartiles(name: str, values: Array, kind: str) -> Iterator[_Region]:
    known = ~np.isnan(values)
    if known.any():
        quartiles = np.searchsorted(np.quantile(values[known], [0.25, 0.5, 0.75]), values)
        curve, in_order = smoothed(values), np.sort(quartiles[known])
        for quartile in np.unique(in_order):
            ends = (value_in_words(end, kind) for end in curve[in_order == quartile][[0, -1]])
            yield name, " to ".join(dict.fromkeys(ends)), known & (quartiles == quartile)
    if not known.all():
        yield name, "missing", ~known
