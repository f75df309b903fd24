"""Judging a saved model on new labelled rows."""

from typing import Any

import numpy as np
from scipy import stats

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count, listed
from bdl_assets.evaluation.errors import class_errors, errors_of_quantiles
from bdl_assets.evaluation.quantiles import CRPS_LEVELS
from bdl_assets.tables.columns import Column
from bdl_assets.tabular.coverage_check import LEVEL
from bdl_assets.tabular.mixture_models import ClassMixture, MixtureModel
from bdl_assets.tabular.model import Model, NewRows, NumberModel
from bdl_assets.tabular.wording import number

# The rates of false alarms. Together they stay below 5%.
_COVERAGE_ALPHA, _DRIFT_ALPHA = 0.025, 0.02
_ERROR_NAMES = {
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "crps": "CRPS",
    "log_loss": "Log loss",
    "error_rate": "Error rate",
}


def evaluate(model: Model, rows: NewRows) -> dict[str, Any]:
    """The result holds only what JSON can."""
    if rows.y is None:
        raise InputError(f"An evaluation needs the target {model.target!r}, which is not a column.")
    if not (labelled := ~np.isnan(rows.y)).any():
        raise InputError(f"No row has a value of the target {model.target!r}.")
    y = rows.y[labelled]
    if isinstance(model, ClassMixture):
        scores, held = _class_scores(model, rows, labelled, y.astype(int))
    else:
        assert isinstance(model, NumberModel)
        scores, held = _number_scores(model, rows, labelled, y)
    bounds = stats.binomtest(held, len(y)).proportion_ci()
    # A calibration on few rows misses its level by chance, and that is no drift.
    units = model.support.units + 1
    p_value = stats.betabinom.cdf(held, len(y), LEVEL * units, (1 - LEVEL) * units)
    reference = model.reference if isinstance(model, MixtureModel) else None
    return {
        "rows": len(y),
        **scores,
        "coverage_90": held / len(y),
        "coverage_low": float(bounds.low),
        "coverage_high": float(bounds.high),
        "falls_short": bool(p_value < _COVERAGE_ALPHA),
        "extrapolating": int(rows.extrapolating[labelled].sum()),
        "at_fitting": dict(reference.errors) if reference else None,
        "drifted": _drifted(model, reference.values, rows) if reference else None,
    }


def _number_scores(
    model: NumberModel, rows: NewRows, labelled: Array, y: Array
) -> tuple[dict[str, Any], int]:
    table = model.predict(rows, LEVEL)[labelled]
    quantiles = model.quantiles(rows, CRPS_LEVELS, warn=lambda _: None)[labelled]
    above, below = int((y > table["upper"]).sum()), int((y < table["lower"]).sum())
    errors = errors_of_quantiles(table["mean"].to_numpy(), quantiles, y, np.ones(len(y)))
    return errors | {"above": above, "below": below}, len(y) - above - below


def _class_scores(
    model: ClassMixture, rows: NewRows, labelled: Array, y: Array
) -> tuple[dict[str, Any], int]:
    probabilities = model.probabilities(rows)[labelled]
    sets = model.sets(probabilities, LEVEL)
    more = {"set_size": float(sets.sum(axis=1).mean()), "unknown_class": int((y < 0).sum())}
    held = int((sets[np.arange(len(y)), y] & (y >= 0)).sum())
    return class_errors(probabilities, y, np.ones(len(y))) | more, held


def _drifted(model: Model, remembered: Array, rows: NewRows) -> list[str]:
    """The columns whose distribution has changed, the surest first, by Bonferroni's correction."""
    columns = model.encoding.columns
    p_values = np.array(list(map(_p_value, columns, remembered.T, rows.values)))
    order = np.argsort(p_values, kind="stable")
    return [columns[at].name for at in order if p_values[at] * len(columns) < _DRIFT_ALPHA]


def _p_value(column: Column, before: Array, now: Array) -> float:
    """Exact tests of each category's share, or of the gaps' share and the numbers' distribution."""

    def of_share(then: Array, today: Array) -> float:
        counts = [[each.sum(), len(each) - each.sum()] for each in (then, today)]
        return stats.fisher_exact(counts).pvalue

    if column.kind == "category":
        tests = [of_share(before == code, now == code) for code in np.union1d(before, now)]
    else:
        gaps = np.isnan(before), np.isnan(now)
        tests = [of_share(*gaps)] if gaps[0].any() or gaps[1].any() else []
        if not (gaps[0].all() or gaps[1].all()):
            tests.append(stats.ks_2samp(before[~gaps[0]], now[~gaps[1]], method="asymp").pvalue)
    return float(np.nan_to_num(min(tests), nan=1)) * len(tests)


def in_sentences(result: dict[str, Any]) -> list[str]:
    """An evaluation for people to read. The first sentence is the verdict."""
    noun = "intervals" if "above" in result else "sets"
    verdict = "fall short" if result["falls_short"] else "are not shown to fall short"
    lines = [
        f"The 90% {noun} {verdict}: they hold {result['coverage_90']:.1%} of"
        f" {count(result['rows'], 'row')} (95% bounds {result['coverage_low']:.1%} to"
        f" {result['coverage_high']:.1%})."
    ]
    if "above" in result:
        lines.append(f"Misses: {result['above']:,} above the interval, {result['below']:,} below.")
    elif result["unknown_class"]:
        lines.append(f"Rows of a class that the model lacks: {result['unknown_class']:,}.")
    for key in (key for key in _ERROR_NAMES if key in result):
        then = result["at_fitting"] and f", against {number(result['at_fitting'][key])} at fitting"
        lines.append(f"{_ERROR_NAMES[key]}: {number(result[key])}{then or ''}.")
    if result["extrapolating"]:
        lines.append(f"Rows outside what the model has seen: {result['extrapolating']:,}.")
    if result["drifted"] is None:
        return [*lines, "A model of format 1 kept no errors or columns to compare with."]
    if result["drifted"]:
        return [*lines, f"Drifted: {listed(map(repr, result['drifted']))}."]
    return [*lines, "No column is shown to have drifted."]
