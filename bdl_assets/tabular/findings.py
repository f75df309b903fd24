"""A model's findings: how it compares with the baselines, and whether its intervals hold."""

import numpy as np
import pandas as pd

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import Estimate
from bdl_assets.tables.folds import Folding
from bdl_assets.tabular.answer import WARNING
from bdl_assets.tabular.architecture import architecture_finding
from bdl_assets.tabular.comparison import BaselineComparison, fold_errors
from bdl_assets.tabular.coverage import repeated_rows
from bdl_assets.tabular.coverage_check import LEVEL, CoverageCheck
from bdl_assets.tabular.model import Support
from bdl_assets.tabular.rows import ModelRows
from bdl_assets.tabular.search import SearchResult
from bdl_assets.tabular.wording import number

_MAX_NAMED_REGIONS = 3


def model_findings(
    rows: ModelRows, result: SearchResult, predictions: pd.DataFrame, coverages: pd.DataFrame
) -> list[Finding]:
    """The findings are in the order in which the report shows them."""
    check, support = CoverageCheck.of(coverages), result.model.support
    same_inputs, same_rows = repeated_rows(rows.inputs, rows.y, rows.folds)
    warnings = [remark.warning for remark in rows.remarks if remark.warning]
    if not support.allows(LEVEL):
        warnings.insert(0, _highest_level(support))
    if same_rows:
        warnings.append(
            f"{same_rows:,} rows have exact duplicates in other folds, so errors may look too small"
        )
    return [
        BaselineComparison.of(fold_errors(predictions)).finding,
        _coverage(predictions[predictions["predictor"] == "model"], check, support),
        _regions(check),
        architecture_finding(result),
        Finding("table", " ".join(remark.text.flags for remark in rows.remarks)),
        _folds(rows.folding, same_inputs, same_rows),
        *(Finding(WARNING, warning) for warning in warnings),
    ]


def _highest_level(support: Support) -> str:
    return f"{support.count} {support.noun} support no level above {support.highest_level:g}"


def _coverage(held_out: pd.DataFrame, check: CoverageCheck, support: Support) -> Finding:
    overall, y, weights = check.overall, held_out["y"], held_out["weight"]
    side = "below" if check.too_narrow else "above" if check.too_wide else "inside"
    above, below = (y > held_out["upper"]).sum(), (y < held_out["lower"]).sum()
    statement = (
        f"90% intervals held {overall['coverage']:.1%} of {len(held_out):,} held-out rows, {side}"
        f" the {overall['band_low']:.1%} to {overall['band_high']:.1%} that chance allows. Of the"
        f" misses, {above:,} lay above the interval and {below:,} below. The median width is"
        f" {number((held_out['upper'] - held_out['lower']).median())}, and the CRPS"
        f" {number(np.average(held_out['crps'], weights=weights))}."
    )
    if on_ends := ((y == held_out["lower"]) | (y == held_out["upper"])).sum():
        statement += (
            f" In {count(on_ends, 'row')} the target is a lump on the interval's end. An interval"
            " holds all of a lump, and so more than its level."
        )
    if not support.allows(LEVEL):
        statement += f" The saved model refuses 90%, since {_highest_level(support)}."
    return Finding("coverage", statement, Estimate(effect=overall["coverage"]), Unit.SHARE)


def _regions(check: CoverageCheck) -> Finding:
    short = check.short_regions
    if short.empty:
        lead, named = "The lowest coverage is", check.regions.nsmallest(1, "coverage")
    else:
        named = short[:_MAX_NAMED_REGIONS]
        lead = "The clearest shortfalls are" if len(named) < len(short) else "That is"
    places = [
        f"where {row.split_by} is {row.region} ({row.coverage:.0%} of {count(row.n, 'row')})"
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
        "group": f"Each group of {folding.column!r} lies whole in one of {folding.count} folds. Its"
        " rows hit or miss together, so calibration counts groups, and the binomial bands are"
        " too narrow.",
        "time": f"The later half by {folding.column!r} was cut into {folding.count} folds, each"
        " predicted from earlier rows alone. The saved networks then learnt from all rows.",
    }[folding.by]
    if not same_inputs:
        return Finding("folds", f"{scheme} No row's inputs occur in two folds.")
    return Finding(
        "folds",
        f"{scheme} {same_inputs:,} rows have their inputs repeated in another fold, and"
        f" {same_rows:,} are exact duplicates. If they are copies, or one subject measured twice,"
        " they leak between folds and errors look too small: remove them, or name a group column.",
    )
