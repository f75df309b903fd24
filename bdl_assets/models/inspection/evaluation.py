"""Judging a saved model on new labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count, listed, significant
from bdl_assets.models.model import Model, NewRows, Warn
from bdl_assets.models.predict.reference import Reference
from bdl_assets.models.rows import calibration_masses
from bdl_assets.models.table import read_weights
from bdl_assets.models.tasks.task import LEVEL
from bdl_assets.tables.columns import Column
from bdl_assets.tables.disclosure import evenly_by_weight
from bdl_assets.tables.header import match
from bdl_assets.tables.options import Reading
from bdl_assets.tables.values import Cells

# The rates of false alarms. Together they stay below 5%.
_COVERAGE_ALPHA, _DRIFT_ALPHA = 0.025, 0.02
_MAX_DRIFT_ROWS = 1000  # that a marginal counts as, since it is only a summary
_MAX_TESTED_LEVELS = 40
_ERROR_NAMES = {
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "crps": "CRPS",
    "log_loss": "Log loss",
    "error_rate": "Error rate",
}


@dataclass(frozen=True)
class Sampling:
    """How much each new row counts, and which belong together."""

    weights: Array | None
    groups: Array | None

    @classmethod
    def of(cls, cells: Cells, rows: NewRows, weight: str | None, group: str | None) -> Self:
        """`weight` and `group` name columns of `cells`."""
        labelled = ~np.isnan(rows.y) if rows.y is not None else np.zeros(len(rows), bool)
        return cls(
            read_weights(cells, weight, labelled) if weight and labelled.any() else None,
            pd.factorize(cells.categories(group))[0] if group else None,
        )

    def mismatches(self, model: Model) -> Iterator[str]:
        if not model.reference:
            return
        for what, name, given in (
            ("weights", model.reference.weight_column, self.weights),
            ("groups", model.reference.group_column, self.groups),
        ):
            if name and given is None:
                yield (
                    f"The model was fitted with {what} ({name!r}), and these rows have none, so an"
                    " alarm may be false."
                )


def evaluate_file(
    model: Model, frame: pd.DataFrame, reading: Reading, warn: Warn
) -> dict[str, Any]:
    """Weights and groups come from the columns that gave them at fitting."""
    rows = model.read(frame, reading, warn)
    names: list[str | None] = [None, None]
    if model.reference:
        fitted = model.reference.weight_column, model.reference.group_column
        names = [name and match(name, frame) for name in fitted]
    cells = Cells.of(frame[list(filter(None, names))], reading.with_na(model.na), model.decimal)
    sampling = Sampling.of(cells, rows, *names)
    for mismatch in sampling.mismatches(model):
        warn(mismatch)
    return evaluate(model, rows, sampling)


def evaluate(model: Model, rows: NewRows, sampling: Sampling) -> dict[str, Any]:
    """The result holds only what JSON can."""
    if rows.y is None:
        raise InputError(f"An evaluation needs the target {model.target!r}, which is not a column.")
    weights = np.ones(len(rows)) if sampling.weights is None else sampling.weights
    units = np.arange(len(rows)) if sampling.groups is None else sampling.groups
    if not (scored := ~np.isnan(rows.y) & (weights > 0)).any():
        raise InputError(f"No row has a value of the target {model.target!r}.")
    model.support.check(LEVEL)
    y, weights = rows.y[scored], weights[scored]
    task, inputs, parts = model.task, rows.inputs[scored], []
    for part in replace(rows, inputs=inputs).parts():
        prediction, _ = model.forecast(inputs[part])
        parts.append(pd.DataFrame(task.scores(prediction, model.calibration, y[part])))
    scores, reference = pd.concat(parts), model.reference
    masses = calibration_masses(weights, units[scored])
    coverage, trials = float(np.average(scores["covered"], weights=masses)), round(masses.sum())
    successes = round(coverage * trials)
    bounds = stats.binomtest(successes, trials).proportion_ci()
    # A calibration on few rows misses its level by chance, and that is no drift.
    known = model.support.units + 1
    p_value = stats.betabinom.cdf(successes, trials, LEVEL * known, (1 - LEVEL) * known)
    return {
        "rows": len(y),
        **task.errors(scores, weights),
        **task.misses(scores),
        **({"unknown_labels": list(rows.unknown_labels)} if task.classes else {}),
        "coverage_90": coverage,
        "coverage_low": float(bounds.low),
        "coverage_high": float(bounds.high),
        "falls_short": bool(p_value < _COVERAGE_ALPHA),
        "extrapolating": int(model.extrapolating(rows)[scored].sum()),
        "at_fitting": reference and dict(reference.errors),
        "drifted": reference and _drifted(model, reference, rows, units, sampling.weights),
    }


def _drifted(
    model: Model, reference: Reference, rows: NewRows, units: Array, weights: Array | None
) -> list[str]:
    """The columns whose distribution has changed, the surest first, by Bonferroni's correction.

    Dates are left out, since new rows are nearly always later ones, and so is text.
    """
    size = round(min(reference.rows, model.support.rows, _MAX_DRIFT_ROWS))
    if reference.group_column:  # a group's rows are alike, so they count as fewer than one
        size = min(size, max(2, round(model.support.units / 2)))
    before = [each.spread(size) for each in reference.marginals]
    weights = np.ones(len(rows)) if weights is None else np.nan_to_num(weights, nan=1)
    counted = np.flatnonzero(weights > 0)
    one_of_each = counted[np.unique(units[counted], return_index=True)[1]]
    # A model that does not know its effective rows is an older one, with unweighted marginals.
    weights = weights[one_of_each] if np.isfinite(model.support.rows) else np.ones(len(one_of_each))
    p_values = {
        column.name: _p_value(column, then, _as_copies(now[one_of_each], weights))
        for column, then, now in zip(model.encoding.columns, before, rows.values, strict=True)
        if column.kind not in ("date", "text")
    }
    ranked = sorted(p_values, key=p_values.__getitem__)
    return [name for name in ranked if p_values[name] * len(p_values) < _DRIFT_ALPHA]


def _as_copies(values: Array, weights: Array) -> Array:
    """The weighted distribution, in as many values as the weights are effectively worth."""
    order, size = np.argsort(values), round(weights.sum() ** 2 / np.square(weights).sum())
    return values[order[evenly_by_weight(weights[order], size)]]


def _p_value(column: Column, before: Array, now: Array) -> float:
    """Exact tests of each category's share, or of the gaps' share and the numbers' distribution."""

    def of_share(then: Array, today: Array) -> float:
        counts = [[each.sum(), len(each) - each.sum()] for each in (then, today)]
        return stats.fisher_exact(counts).pvalue

    if not column.is_ordered:
        codes, counts = np.unique(np.r_[before, now], return_counts=True)
        if column.learnt_inputs:  # among many rare levels, new ones are to be expected
            codes, counts = codes[codes >= 0], counts[codes >= 0]
        commonest = codes[np.argsort(-counts, kind="stable")[:_MAX_TESTED_LEVELS]]
        tests = [of_share(before == code, now == code) for code in commonest] or [1.0]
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
        lines.append(
            f"Rows of a class that the model lacks: {result['unknown_class']:,}."
            f" Their labels include {listed(map(repr, result['unknown_labels']))}."
        )
    for key in (key for key in _ERROR_NAMES if key in result):
        then = (
            result["at_fitting"]
            and f", against {significant(result['at_fitting'][key])} at fitting"
        )
        lines.append(f"{_ERROR_NAMES[key]}: {significant(result[key])}{then or ''}.")
    if result["extrapolating"]:
        lines.append(f"Rows outside what the model has seen: {result['extrapolating']:,}.")
    if result["drifted"] is None:
        return [*lines, "This model kept no errors or columns to compare with."]
    if result["drifted"]:
        return [*lines, f"Drifted: {listed(map(repr, result['drifted']))}."]
    return [*lines, "No column is shown to have drifted."]
