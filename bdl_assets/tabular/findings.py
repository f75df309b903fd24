"""A model's findings: how it compares with the baselines, and whether its intervals hold."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import count, listed
from bdl_assets.models.fit.search import SearchResult
from bdl_assets.models.folds import Folding
from bdl_assets.models.inspection.contributions import correlation_notes
from bdl_assets.models.model import Model, Support
from bdl_assets.models.rows import ModelRows
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import Estimate
from bdl_assets.tabular.answer import SHARED_TABLE, TABLE, UNSUPPORTED, WARNING
from bdl_assets.tabular.candidates import architecture_finding
from bdl_assets.tabular.comparison import BaselineComparison, fold_errors
from bdl_assets.tabular.coverage import repeated_rows
from bdl_assets.tabular.coverage_check import BY_CLASS, LEVEL, CoverageCheck
from bdl_assets.tabular.targets import report_of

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
    if classes := [repr(name[:40]) for name in short[short["split_by"] == BY_CLASS]["region"]]:
        warnings.append(f"the sets fall short for the class(es) {_first_few(classes)}")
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
        _shifts(result, rows.task.region_noun),
        _inputs(importances, result.model),
        architecture_finding(result),
        Finding(TABLE, " ".join(remark.text.flags for remark in rows.remarks)),
        Finding(
            SHARED_TABLE,
            " ".join(remark.without_cells or remark.text.flags for remark in rows.remarks),
        ),
        _folds(rows.folding, same_inputs, same_rows),
        *(Finding(WARNING, warning) for warning in warnings),
    ]


def _highest_level(support: Support) -> str:
    return f"{support.count} {support.noun} support no level above {support.highest_level:g}"


def _refusal(support: Support) -> Iterator[Finding]:
    if not support.allows(LEVEL):
        statement = f"The saved model refuses the level 90%, since {_highest_level(support)}."
        yield Finding(UNSUPPORTED, statement)


def _coverage(rows: ModelRows, held_out: pd.DataFrame, check: CoverageCheck) -> Finding:
    overall = check.overall
    side = "below" if check.too_narrow else "above" if check.too_wide else "inside"
    sentences = [
        f"90% {check.noun} held {overall['coverage']:.1%} of {len(held_out):,} held-out rows,"
        f" {side} the {overall['band_low']:.1%} to {overall['band_high']:.1%} that chance allows.",
        *report_of(rows.task).describe(held_out),
    ]
    return Finding(
        "coverage", " ".join(sentences), Estimate(effect=overall["coverage"]), Unit.SHARE
    )


def _classes(check: CoverageCheck, unit: str) -> Iterator[Finding]:
    classes = check.regions[check.regions["split_by"] == BY_CLASS].sort_values("coverage")
    if len(short := classes[classes["falls_short"]]):
        named = [
            f"{row.region!r} ({row.coverage:.0%} of {count(row.n, unit)})"
            for row in short.itertuples()
        ]
        yield Finding(
            "classes",
            f"The sets fall short for {_first_few(named)}. Their level is an average over all rows,"
            " and not a promise for each class. --per-class makes sets that hold within each.",
        )


_USES = {
    "later dates": "on later dates",
    "edges": "beyond an input's range",
    "holes": "in a hole inside an input's range",
}


def _shifts(result: SearchResult, noun: str) -> Finding:
    """Totals are not among them: the table has too few to test."""
    sentences = [
        f"{_USES[shift.use].capitalize()}, 90% {noun} held {shift.widened:.0%} of"
        f" {count(shift.rows, 'row')}, and {shift.unwidened:.0%} before they were widened."
        for shift in result.shifts
    ]
    if not sentences:
        return Finding("off_the_data", "No input gave a block of rows to test this on.")
    return Finding(
        "off_the_data",
        " ".join(sentences) + " Those rows were held out in blocks, each predicted by one network"
        " and widened as the other blocks asked. There were few blocks, so this is no guarantee.",
    )


def _inputs(importances: pd.DataFrame, model: Model) -> Finding:
    matters = importances["low"] > 0
    shown, others = (list(map(repr, importances["input"][mask])) for mask in (matters, ~matters))
    sentences = [
        f"Shuffling a column is shown to raise the held-out error for {len(shown) or 'none'} of"
        f" {count(len(importances), 'input')}" + (f": {_first_few(shown)}." if shown else ".")
    ]
    if shown and others:
        sentences.append(f"It is not shown for {_first_few(others)}.")
    driver = importances.loc[importances["uncertainty"].idxmax()]
    sentences.append(
        f"The uncertainty depends most on {driver['input']!r}: shuffling that changes it by"
        f" {driver['uncertainty']:.0%} on average."
    )
    return Finding("inputs", " ".join([*sentences, *correlation_notes(model)[:_MAX_NAMED]]))


def _first_few(names: list[str]) -> str:
    more = [f"{len(names) - _MAX_NAMED:,} more"] if len(names) > _MAX_NAMED else []
    return listed([*names[:_MAX_NAMED], *more])


def _regions(check: CoverageCheck, unit: str) -> Finding:
    short = check.short_regions
    if short.empty:
        lead, named = "The lowest coverage is", check.regions.nsmallest(1, "coverage")
    else:
        named = short[:_MAX_NAMED_REGIONS]
        lead = "The clearest shortfalls are" if len(named) < len(short) else "That is"
    places = [
        f"where {row.split_by} is {row.region} ({row.coverage:.0%} of {count(row.n, unit)})"
        for row in named.itertuples()
    ]
    return Finding(
        "regions",
        f"{len(short) or 'None'} of {len(check.regions)} regions fell short of 90% by more than"
        f" chance, allowing for their number. {lead} {listed(places)}.",
    )


def _folds(folding: Folding, same_inputs: int, same_rows: int) -> Finding:
    scheme = {
        "rows": f"Rows were dealt at random into {folding.count} folds, so overall coverage is near"
        " its level by construction; the regions are the test.",
        "inputs": f"Rows were dealt at random into {folding.count} folds, and those with equal"
        " inputs stayed together. So the errors and the coverage are those of new inputs.",
        "counts": f"The weights count cases, and those were dealt into {folding.count} folds.",
        "group": f"Each group of {folding.column!r} lies whole in one of {folding.count} folds. Its"
        " rows hit or miss together, so calibration counts groups, and the binomial bands are"
        " too narrow.",
        "time": f"The later half by {folding.column!r} was cut into {folding.count} folds, each"
        " predicted from earlier rows alone. The saved networks then learnt from all rows.",
    }[folding.by]
    if not same_inputs:
        return Finding("folds", f"{scheme} No row's inputs occur in two folds.")
    if folding.by in ("rows", "counts"):
        reason = "The table has few different inputs, or nearly every possible one, so the errors"
        return Finding("folds", f"{scheme} {reason} are those of inputs seen before.")
    return Finding(
        "folds",
        f"{scheme} {same_inputs:,} rows have their inputs repeated in another fold, and"
        f" {same_rows:,} are exact duplicates. If they are copies, errors look too small.",
    )
