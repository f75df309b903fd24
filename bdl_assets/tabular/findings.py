"""A model's findings: how it compares with the baselines, and whether its intervals hold."""

import pandas as pd

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.wording import spaced_out
from bdl_assets.stats.bounds import Estimate
from bdl_assets.tables.table import Table
from bdl_assets.tabular.answer import WARNING
from bdl_assets.tabular.comparison import BaselineComparison, fold_errors
from bdl_assets.tabular.coverage import repeated_rows
from bdl_assets.tabular.coverage_check import CoverageCheck
from bdl_assets.tabular.cross_validation import SIZE_MARGIN, CVResult
from bdl_assets.tabular.selection import TIE_MARGIN
from bdl_assets.tabular.wording import number

_MAX_NAMED_REGIONS = 3


def model_findings(
    table: Table,
    candidates: pd.DataFrame,
    cv: CVResult,
    predictions: pd.DataFrame,
    coverages: pd.DataFrame,
) -> list[Finding]:
    """The findings are in the order in which the report shows them."""
    check, (same_inputs, same_rows) = CoverageCheck.of(coverages), repeated_rows(table, cv.folds)
    warnings = [remark.warning for remark in table.remarks if remark.warning]
    if same_rows:
        warnings.append(
            f"{same_rows:,} rows have exact duplicates in other folds, so errors may look too small"
        )
    return [
        BaselineComparison.of(fold_errors(predictions)).finding,
        _coverage(predictions[predictions["predictor"] == "model"], check),
        _regions(check),
        _architecture(candidates, cv),
        Finding("table", " ".join(table.notes)),
        _folds(table, same_inputs, same_rows),
        *(Finding(WARNING, warning) for warning in warnings),
    ]


def _coverage(held_out: pd.DataFrame, check: CoverageCheck) -> Finding:
    overall = check.overall
    side = "below" if check.too_narrow else "above" if check.too_wide else "inside"
    width = number((held_out["upper"] - held_out["lower"]).median())
    statement = (
        f"90% intervals held {overall['coverage']:.1%} of {overall['n']:,} held-out rows, {side}"
        f" the {overall['band_low']:.1%} to {overall['band_high']:.1%} that chance allows. Their"
        f" median width is {width}, and the mean log density"
        f" {number(held_out['log_density'].mean())}."
    )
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


def _architecture(candidates: pd.DataFrame, cv: CVResult) -> Finding:
    [chosen] = candidates[candidates["chosen"]].itertuples()
    best = candidates.loc[candidates["excess"].idxmin()]
    if chosen.excess == 0:
        reason = (
            f"had the least validation loss of {len(candidates)} candidates, and no cheaper one was"
            f" shown to be within {TIE_MARGIN:.0%} of it"
        )
    else:
        reason = (
            f"is, of {len(candidates)} candidates, the cheapest whose validation loss was shown to"
            f" be within {TIE_MARGIN:.0%} of the best's (width {best['width']}, depth"
            f" {best['depth']}, {spaced_out(best['variant'])})"
        )
    folds, members, _ = cv.model.weights.shape
    return Finding(
        "architecture",
        f"Width {chosen.width} and depth {chosen.depth} with {cv.model.network.activation}, trained"
        f" for {chosen.steps:,} steps, {reason}. The model is {members} such networks for each of"
        f" {folds} folds: the fewest shown to be within {SIZE_MARGIN:.0%} of the best ensemble of"
        f" 2 to {cv.members_trained}. Its errors are Student-t with"
        f" {cv.model.calibration.degrees_of_freedom:.1f} degrees of freedom.",
    )


def _folds(table: Table, same_inputs: int, same_rows: int) -> Finding:
    folding = table.folding
    scheme = {
        "rows": f"Rows were dealt at random into {folding.count} folds, so overall coverage is near"
        " its level by construction; the regions are the test.",
        "group": f"Each group of {folding.column!r} lies whole in one of {folding.count} folds. Its"
        " rows hit or miss together, so the binomial bands are too narrow.",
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
