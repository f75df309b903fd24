"""How often a model's intervals held on rows that its networks had not seen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binom

from bdl_assets.core.arrays import Array
from bdl_assets.tables.table import Table
from bdl_assets.tabular.calibration import conformal_quantile
from bdl_assets.tabular.coverage_check import LEVEL
from bdl_assets.tabular.cross_validation import CVResult

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MAX_COLUMNS, _MAX_CATEGORIES = 6, 6  # that define regions

_Region = tuple[str, str, Array]  # what it is split by, its range or category, and its rows


def held_out_predictions(table: Table, cv: CVResult) -> pd.DataFrame:
    """The model's rows of `predictions`. An interval's quantile comes from other folds alone."""
    held_out = cv.folds >= 0
    mean = cv.moments.mean * cv.model.y_std + cv.model.y_mean
    std = np.hypot(*cv.calibration.stds(cv.moments)) * cv.model.y_std
    rows = pd.DataFrame(
        {
            "row": table.rows[held_out],
            "fold": cv.folds[held_out],
            "used_for_selection": cv.used_for_selection[held_out],
            "y": table.y[held_out],
            "mean": mean,
            "std": std,
        }
    )
    half_width = _half_widths(table, rows, LEVEL)
    log_density = cv.calibration.log_density(table.y[held_out] - mean, std)
    return rows.assign(lower=mean - half_width, upper=mean + half_width, log_density=log_density)


def coverage_table(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of `coverages`: over all held-out `rows` at each level, and by region at 90%."""
    errors = (rows["y"] - rows["mean"]).abs().to_numpy()
    counts = [
        _coverage(None, None, level, errors <= _half_widths(table, rows, level))
        for level in LEVELS
        if level == LEVEL or level <= len(rows) / (len(rows) + 1)
    ]
    covered = errors <= _half_widths(table, rows, LEVEL)
    for split_by, region, in_region in _regions(table, rows):
        counts.append(_coverage(split_by, region, LEVEL, covered[in_region]))
    return pd.DataFrame(counts).rename_axis("position").reset_index()


def repeated_rows(table: Table, folds: Array) -> tuple[int, int]:
    """Count the rows whose inputs occur in another fold, and those whose target does too."""
    inputs = pd.util.hash_pandas_object(pd.DataFrame(table.x), index=False)
    rows = pd.DataFrame({"inputs": inputs, "y": table.y, "fold": folds})
    same_inputs, same_rows = (
        int((rows.groupby(keys)["fold"].transform("nunique") > 1).sum())
        for keys in (["inputs"], ["inputs", "y"])
    )
    return same_inputs, same_rows


def _half_widths(table: Table, rows: pd.DataFrame, level: float) -> Array:
    scores = ((rows["y"] - rows["mean"]).abs() / rows["std"]).to_numpy()
    folds, half_widths = rows["fold"].to_numpy(), rows["std"].to_numpy(copy=True)
    for fold in np.unique(folds):
        calibrating = folds != fold
        if table.folding.by == "time":  # the first fold has no earlier one, and borrows the second
            calibrating = folds < fold if fold else folds == 1
        others = np.sort(scores[calibrating])
        highest_level = len(others) / (len(others) + 1)
        half_widths[folds == fold] *= conformal_quantile(others, min(level, highest_level))
    return half_widths


def _coverage(
    split_by: str | None, region: str | None, level: float, covered: Array
) -> dict[str, object]:
    low, high = np.array(binom.interval(0.95, len(covered), level)) / len(covered)
    return {
        "split_by": split_by,
        "region": region,
        "level": level,
        "n": len(covered),
        "coverage": covered.mean(),
        "band_low": low,
        "band_high": high,
    }


def _regions(table: Table, rows: pd.DataFrame) -> Iterator[_Region]:
    yield from _quartiles("the prediction", rows["mean"].to_numpy(), "number")
    yield from _quartiles("its deviation", rows["std"].to_numpy(), "number")
    if table.folding.by == "time":
        yield from _quartiles("the fold in time", rows["fold"].to_numpy(float), "number")
    held_out = np.isin(table.rows, rows["row"])
    inputs = pd.DataFrame({name: values[held_out] for name, values in table.values.items()})
    with np.errstate(all="ignore"):
        rank_correlations = inputs.rank().corrwith(rows["mean"].rank()).abs().fillna(0)
    strongest = rank_correlations.nlargest(_MAX_COLUMNS).index
    for column in (column for column in table.encoding.columns if column.name in strongest):
        values = inputs[column.name]
        if column.kind != "category":
            yield from _quartiles(column.name, values.to_numpy(), column.kind)
            continue
        for code in sorted(values.value_counts().index[:_MAX_CATEGORIES]):
            yield column.name, column.categories[code] or "missing", (values == code).to_numpy()


def _quartiles(name: str, values: Array, kind: str) -> Iterator[_Region]:
    known = ~np.isnan(values)
    if known.any():
        quartiles = np.searchsorted(np.quantile(values[known], [0.25, 0.5, 0.75]), values)
        for quartile in np.unique(quartiles[known]):
            rows = known & (quartiles == quartile)
            ends = dict.fromkeys(_formatted(end(values[rows]), kind) for end in (np.min, np.max))
            yield name, " to ".join(ends), rows
    if not known.all():
        yield name, "missing", ~known


def _formatted(value: float, kind: str) -> str:
    if kind == "number":
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    moment = pd.Timestamp("1970") + pd.Timedelta(round(value * 86_400), "s")
    return moment.strftime("%Y-%m-%d" if kind == "date" else "%H:%M")
