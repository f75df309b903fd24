"""A model's findings: how it compares with the baselines, and whether its intervals hold."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import count, listed
from bdl_assets.models.fit.search import SearchResult
from bdl_assets.models.fit.shifts import Shift
from bdl_assets.models.folds import Folding
from bdl_assets.models.inspection.contributions import correlation_notes
from bdl_assets.models.model import Model, Support
from bdl_assets.models.rows import ModelRows
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import Estimate
from bdl_assets.tabular.answer import OFF_THE_DATA, SHARED_TABLE, TABLE, UNSUPPORTED, WARNING
from bdl_assets.tabular.candidates import architecture_finding
from bdl_assets.tabular.comparison import BaselineComparison, fold_errors
from bdl_assets.tabular.coverage import repeated_rows
from bdl_assets.tabular.coverage_check import BY_CLASS, LEVEL, CoverageCheck
from bdl_assets.tabular.targets import report_of
from bdl_assets.tabular.wording import folded

_MAX_NAMED_REGIONS, _MAX_NAMED = 3, 10


def model_findings(
    rows: ModelRows,
    result: SearchResult,
    predictions: pd.DataFrame,
    coverages: pd.DataFrame,
    importances: pd.DataFrame,
) -> list[Finding]:
    """The findings are in the order in which the report shows them."""
    check, support = CoverageCheck.of(coverages), result.model.support
    same_inputs, same_rows = repeated_rows(rows.inputs, rows.y, rows.folds)
    warnings = [remark.warning for remark in rows.remarks if remark.warning]
    if not support.allows(LEVEL):
        warnings.insert(0, _highest_level(support))
    short, unit = check.short_regions, "effective row" if np.ptp(rows.weights) else "row"
    if classes := [repr(name) for name in short[short["split_by"] == BY_CLASS]["region"]]:
        warnings.append(f"the sets fall short for {_first_few(classes)}")
    if same_rows and rows.folding.column:
        warnings.append(
            f"{same_rows:,} rows have exact duplicates in other folds, so errors may look too small"
        )
    return [
        BaselineComparison.of(fold_errors(predictions)).finding,
        _coverage(rows, predictions[predictions["predictor"] == "model"], check),
        *_refusal(support),
        _regions(check, unit),
        *_classes(check, unit),
        _shifts(result.shifts, rows.task.region_noun),
        _inputs(importances, result.model),
        architecture_finding(result),
        *_table(rows),
        _folds(rows.folding, check, same_inputs, same_rows),
        *(Finding(WARNING, warning) for warning in warnings),
    ]


def _highest_level(support: Support) -> str:
    return f"{support.count} {support.noun} support no level above {support.highest_level:g}"


def _refusal(support: Support) -> Iterator[Finding]:
    if not support.allows(LEVEL):
        statement = f"The saved model refuses the level 90%, since {_highest_level(support)}."
        yield Finding(UNSUPPORTED, statement)


def _table(rows: ModelRows) -> Iterator[Finding]:
    warnings = sum(bool(remark.warning) for remark in rows.remarks)
    sentence = (
        f"The table gave {count(len(rows.y), 'row')} and"
        f" {count(len(rows.encoding.columns), 'input')}, with"
        f" {count(warnings, 'warning') if warnings else 'no warning'}."
    )
    yield Finding(TABLE, folded(sentence, *(remark.text.flags for remark in rows.remarks)))
    shared = (remark.without_cells or remark.text.flags for remark in rows.remarks)
    yield Finding(SHARED_TABLE, folded(sentence, *shared))


def _coverage(rows: ModelRows, held_out: pd.DataFrame, check: CoverageCheck) -> Finding:
    overall = check.overall
    side = "too few" if check.too_narrow else "more than asked" if check.too_wide else "as asked"
    statement = folded(
        f"The 90% {check.noun} held {overall['coverage']:.1%} of {len(held_out):,} held-out rows,"
        f" which is {side}.",
        f"Chance allows {overall['band_low']:.1%} to {overall['band_high']:.1%}.",
        *report_of(rows.task).describe(held_out, check),
    )
    return Finding("coverage", statement, Estimate(effect=overall["coverage"]), Unit.SHARE)


def _classes(check: CoverageCheck, unit: str) -> Iterator[Finding]:
    classes = check.regions[check.regions["split_by"] == BY_CLASS].sort_values("coverage")
    if len(short := classes[classes["falls_short"]]):
        named = [
            f"{row.region!r} ({row.coverage:.0%} of {count(row.n, unit)})"
            for row in short.itertuples()
        ]
        statement = folded(
            f"The sets fall short for {_first_few(named)}.",
            "Their level is an average over all rows, and not a promise for each class.",
            "bdl predict --per-class makes sets that hold within each.",
        )
        yield Finding("classes", statement)


_USES = {
    "later dates": "on later dates",
    "edges": "beyond an input's range",
    "holes": "in a hole within a range",
}


def _shifts(shifts: Sequence[Shift], noun: str) -> Finding:
    """Totals are not among them: the table has too few to test."""
    if not shifts:
        statement = folded(
            f"The {noun} were not tested off the data.",
            "That takes a date, or a number that is shown to matter, with a block of rows to hold"
            " out.",
        )
        return Finding(OFF_THE_DATA, statement)
    held = [f"{shift.widened:.0%} {_USES[shift.use]}" for shift in shifts]
    statement = folded(
        f"In a rough test off the data, 90% {noun} held {listed(held)}.",
        "Blocks of rows were held out. Each was predicted by one network of one recipe, not by the"
        " saved model, and widened as the other blocks asked.",
        *(
            f"{_USES[shift.use].capitalize()} there were {count(shift.rows, 'prediction')}, and"
            f" {shift.unwidened:.0%} held before widening."
            for shift in shifts
        ),
        "The blocks are few and lie within the table, so this is no guarantee.",
    )
    return Finding(OFF_THE_DATA, statement)


def _inputs(importances: pd.DataFrame, model: Model) -> Finding:
    ranked = importances.sort_values("importance", ascending=False, kind="stable")
    matters = ranked["low"] > 0
    shown, others = (list(map(repr, ranked["input"][mask])) for mask in (matters, ~matters))
    sentence = (
        f"Of {count(len(ranked), 'input')}, {len(shown) or 'none'}"
        f" {'are' if len(shown) > 1 else 'is'} shown to matter"
    )
    test = ["An input is shown to matter if shuffling it raises the held-out error beyond chance."]
    if shown and others:
        test.append(f"That is not shown for {_first_few(others)}.")
    if (driver := ranked.loc[ranked["uncertainty"].idxmax()])["uncertainty"] >= 0.005:
        test.append(
            f"The uncertainty depends most on {driver['input']!r}: shuffling that changes it by"
            f" {driver['uncertainty']:.0%} on average."
        )
    sentence += f": {_first_few(shown)}." if shown else "."
    return Finding("inputs", folded(sentence, *test, *correlation_notes(model)[:_MAX_NAMED]))


def _first_few(names: list[str]) -> str:
    more = [f"{len(names) - _MAX_NAMED:,} more"] if len(names) > _MAX_NAMED else []
    return listed([*names[:_MAX_NAMED], *more])


def _regions(check: CoverageCheck, unit: str) -> Finding:
    short = check.short_regions
    named = short[:_MAX_NAMED_REGIONS] if len(short) else check.regions.nsmallest(1, "coverage")
    first, *others = (
        f"{row.coverage:.0%} of {count(row.n, unit)} where {row.split_by} is {row.region}"
        for row in named.itertuples()
    )
    test = [
        "A region is a quarter of the rows by one input or by the prediction, or one category or"
        " class. Each has a one-sided binomial test, at 5% divided by their number."
    ]
    if short.empty:
        sentence = f"No shortfall is shown in any of {len(check.regions)} regions of the data."
        test.append(f"The lowest coverage is {first}.")
    else:
        sentence = (
            f"The {check.noun} fall short in {len(short)} of {len(check.regions)} regions, and"
            f" hold only {first}."
        )
    if others:
        test.append(f"They also hold only {listed(others)}.")
    return Finding("regions", folded(sentence, *test))


def _folds(folding: Folding, check: CoverageCheck, same_inputs: int, same_rows: int) -> Finding:
    folds, column = f"{folding.count} folds", repr(folding.column)
    sentence, *test = {
        "rows": [f"Rows were dealt at random into {folds}, each predicted from the others."],
        "inputs": [
            f"Rows were dealt at random into {folds}, and those with equal inputs stayed together.",
            "So the errors and the coverage are those of new inputs.",
        ],
        "counts": [f"The weights count cases, and those were dealt into {folds}."],
        "group": [
            f"Each group of {column} lies whole in one of {folds}.",
            "Its rows hit or miss together, so calibration counts groups, and the binomial bands"
            " are too narrow.",
        ],
        "time": [
            f"The later half by {column} was cut into {folds}, each predicted from earlier rows.",
            "The saved model then learnt from all rows.",
        ],
    }[folding.by]
    if folding.by == "rows" and not (check.too_narrow or check.too_wide):
        test.append("Overall coverage is near its level by construction; the regions are the test.")
    if not same_inputs:
        test.append("No row's inputs occur in two folds.")
    elif folding.by in ("rows", "counts"):
        test.append(
            "The table has few different inputs, or nearly every possible one, so the errors are"
            " those of inputs seen before."
        )
    else:
        test.append(f"The inputs of {count(same_inputs, 'row')} are repeated in another fold.")
        if same_rows:
            test.append(f"If the {same_rows:,} exact duplicates are copies, errors look too small.")
    return Finding("folds", folded(sentence, *test))
