"""How well a model's intervals held on rows that its networks had not seen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binom

from bdl_assets.core.arrays import Array
from bdl_assets.tables.table import Table
from bdl_assets.tabular.calibration import reach
from bdl_assets.tabular.crossing import Crossed

LEVEL, LEVELS = 0.9, (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_PARTS, _MOST_COLUMNS, _MOST_CATEGORIES = 4, 6, 6


def held_out(table: Table, crossed: Crossed) -> pd.DataFrame:
    """The model's rows of `predictions`. An interval's reach comes from the other folds alone."""
    model, held = crossed.model, crossed.folds >= 0
    mean = crossed.moments.mean * model.y_std + model.y_mean
    std = np.hypot(*crossed.calibration.stds(crossed.moments)) * model.y_std
    columns = {"row": table.rows, "fold": crossed.folds, "chose": crossed.chose, "y": table.y}
    rows = pd.DataFrame({name: values[held] for name, values in columns.items()})
    rows = rows.assign(mean=mean, std=std)
    half = _half_widths(table, rows, LEVEL)
    log_density = crossed.calibration.log_density(table.y[held] - mean, std)
    return rows.assign(lower=mean - half, upper=mean + half, log_density=log_density)


def _half_widths(table: Table, rows: pd.DataFrame, level: float) -> Array:
    scores, halves = (
        ((rows["y"] - rows["mean"]).abs() / rows["std"]).to_numpy(),
        rows["std"].to_numpy(copy=True),
    )
    for fold in rows["fold"].unique():
        own = (rows["fold"] == fold).to_numpy()
        # In time, only earlier folds may calibrate. The first has none, and borrows the second.
        earlier = rows["fold"] < fold if fold else rows["fold"] == 1
        others = np.sort(scores[earlier if table.folding.by == "time" else ~own])
        halves[own] *= reach(others, min(level, len(others) / (len(others) + 1)))
    return halves


def coverages(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `coverages`: overall at each level, and by region at 90%."""
    errors = (rows["y"] - rows["mean"]).abs().to_numpy()
    found = [
        _counted(None, None, level, errors <= _half_widths(table, rows, level))
        for level in LEVELS
        if level == LEVEL or level <= len(rows) / (len(rows) + 1)
    ]
    inside = errors <= _half_widths(table, rows, LEVEL)
    for by, region, these in _regions(table, rows):
        found.append(_counted(by, region, LEVEL, inside[these]))
    return pd.DataFrame(found).rename_axis("position").reset_index()


def _counted(by: str | None, region: str | None, level: float, inside: Array) -> dict[str, object]:
    low, high = np.array(binom.interval(0.95, len(inside), level)) / len(inside)
    counts = {"n": len(inside), "coverage": inside.mean(), "band_low": low, "band_high": high}
    return {"split_by": by, "region": region, "level": level} | counts


def _regions(table: Table, rows: pd.DataFrame) -> Iterator[tuple[str, str, Array]]:
    yield from _quarters("the prediction", rows["mean"].to_numpy(), "number")
    yield from _quarters("its deviation", rows["std"].to_numpy(), "number")
    if table.folding.by == "time":
        yield from _quarters("the fold in time", rows["fold"].to_numpy(float), "number")
    held = np.isin(table.rows, rows["row"])
    # The columns that tell most about the prediction.
    values = pd.DataFrame({name: own[held] for name, own in table.values.items()})
    with np.errstate(all="ignore"):
        strength = values.rank().corrwith(rows["mean"].rank()).abs().fillna(0)
    strongest = strength.nlargest(_MOST_COLUMNS).index
    for column in (column for column in table.encoding.columns if column.name in strongest):
        own = values[column.name]
        if column.kind != "category":
            yield from _quarters(column.name, own.to_numpy(), column.kind)
            continue
        for code in sorted(own.value_counts().index[:_MOST_CATEGORIES]):
            yield column.name, column.categories[code] or "missing", (own == code).to_numpy()


def _quarters(name: str, values: Array, kind: str) -> Iterator[tuple[str, str, Array]]:
    def shown(value: float) -> str:
        if kind == "number":
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
        moment = pd.Timestamp("1970") + pd.Timedelta(round(value * 86_400), "s")
        return moment.strftime("%Y-%m-%d" if kind == "date" else "%H:%M")

    known = ~np.isnan(values)
    if known.any():
        parts = np.searchsorted(np.quantile(values[known], np.arange(1, _PARTS) / _PARTS), values)
        for part in np.unique(parts[known]):
            these = known & (parts == part)
            ends = dict.fromkeys(shown(end(values[these])) for end in (np.min, np.max))
            yield name, " to ".join(ends), these
    if not known.all():
        yield name, "missing", ~known


def repeated_rows(table: Table, folds: Array) -> tuple[int, int]:
    """Rows whose inputs, and rows whose inputs and target, also occur in another fold."""
    inputs = pd.util.hash_pandas_object(pd.DataFrame(table.x), index=False)
    rows = pd.DataFrame({"inputs": inputs, "y": table.y, "fold": folds})
    same_inputs, same_rows = (
        int((rows.groupby(keys)["fold"].transform("nunique") > 1).sum())
        for keys in (["inputs"], ["inputs", "y"])
    )
    return same_inputs, same_rows
