"""A model's findings: how it compares with the baselines, and whether its intervals hold."""

import math

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import ALPHA, Differences, Estimate, Verdict
from bdl_assets.tables.table import Table
from bdl_assets.tabular.coverage import LEVEL, repeated_rows
from bdl_assets.tabular.cross_validation import SIZE_MARGIN, CVResult
from bdl_assets.tabular.selection import TIE_MARGIN

_BASELINES = {
    "linear": "linear regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def model_findings(
    table: Table,
    candidates: pd.DataFrame,
    cv: CVResult,
    predictions: pd.DataFrame,
    coverages: pd.DataFrame,
) -> list[Finding]:
    """The findings are in the order in which the report shows them."""
    return [
        _baselines(predictions),
        _coverage(predictions[predictions["predictor"] == "model"], coverages),
        _regions(coverages[coverages["split_by"].notna()]),
        _architecture(candidates, cv),
        Finding("table", " ".join(table.notes)),
        _folds(table, cv),
    ]


def _baselines(predictions: pd.DataFrame) -> Finding:
    """The test is a paired t test over the folds, of squared error against the best baseline's."""
    errors = predictions.assign(squared=(predictions["y"] - predictions["mean"]) ** 2)
    rmse = errors.groupby("predictor")["squared"].mean() ** 0.5
    baselines = rmse.drop("model").sort_values()
    best, by_fold = baselines.index[0], errors.pivot_table("squared", "fold", "predictor")
    gap = Differences.of((by_fold["model"] - by_fold[best]).to_numpy())
    better, worse = bool(gap.upper(ALPHA / 2) < 0), bool(gap.lower(ALPHA / 2) > 0)

    model_rmse, best_rmse = _number(rmse["model"]), _number(rmse[best])
    if rmse[best] < rmse["model"]:
        winner = (
            f"A baseline wins: {_BASELINES[best]} beats the networks, with an RMSE of {best_rmse}"
            f" against {model_rmse} on held-out rows."
        )
    else:
        winner = (
            f"The networks beat every baseline, with an RMSE of {model_rmse} against {best_rmse}"
            f" for {_BASELINES[best]} on held-out rows."
        )
    others = (f"{_BASELINES[name]} {_number(value)}" for name, value in baselines.iloc[1:].items())
    sentences = [
        winner,
        "The gap is more than noise." if better or worse else "The gap may be noise.",
        f"The others: {', '.join(others)}.",
    ]
    unused = errors.query("predictor == 'model' and not used_for_selection")["squared"]
    if len(unused):
        sentences.append(
            f"On the {len(unused):,} rows that were not used for model selection, the networks'"
            f" RMSE is {_number(unused.mean() ** 0.5)}."
        )
    estimate = Estimate(
        effect=1 - rmse["model"] / rmse[best] if rmse[best] else math.nan,
        replicates=gap.n,
        verdict=Verdict.of(supported=better, refuted=worse, replicates=gap.n),
    )
    return Finding("baselines", " ".join(sentences), estimate, Unit.GAIN)


def _coverage(held_out: pd.DataFrame, coverages: pd.DataFrame) -> Finding:
    [overall] = coverages[coverages["split_by"].isna() & (coverages["level"] == LEVEL)].itertuples()
    side = "inside" if overall.band_low <= overall.coverage <= overall.band_high else "outside"
    width = _number((held_out["upper"] - held_out["lower"]).median())
    statement = (
        f"90% intervals held {overall.coverage:.1%} of {overall.n:,} held-out rows, {side} the"
        f" {overall.band_low:.1%} to {overall.band_high:.1%} that chance allows. Their median width"
        f" is {width}, and the mean log density {held_out['log_density'].mean():.2f}."
    )
    return Finding("coverage", statement, Estimate(effect=overall.coverage), Unit.SHARE)


def _regions(regions: pd.DataFrame) -> Finding:
    """Each region has a one-sided binomial test, with Bonferroni's correction."""
    p_values = [
        binomtest(round(row.coverage * row.n), row.n, LEVEL, alternative="less").pvalue
        for row in regions.itertuples()
    ]
    undercovered = sum(p_value < ALPHA / len(regions) for p_value in p_values)
    worst = regions.iloc[int(np.argmin(p_values))]
    return Finding(
        "regions",
        f"{undercovered or 'None'} of {len(regions)} regions fell short of 90% by more than chance,"
        f" allowing for their number. The weakest is where {worst['split_by']} is"
        f" {worst['region']}: {worst['coverage']:.0%} of {worst['n']:,} rows.",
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
            f" {best['depth']}, {best['steps']:,} steps)"
        )
    folds, members, _ = cv.model.weights.shape
    return Finding(
        "architecture",
        f"Width {chosen.width} and depth {chosen.depth} with {cv.model.network.activation}, trained"
        f" for {chosen.steps:,} steps, {reason}. The model is {members} such networks for each of"
        f" {folds} folds: the fewest within {SIZE_MARGIN:.0%} of the best ensemble of up to"
        f" {cv.members_trained}. Its errors are Student-t with"
        f" {cv.model.calibration.degrees_of_freedom:.1f} degrees of freedom.",
    )


def _folds(table: Table, cv: CVResult) -> Finding:
    folding = table.folding
    scheme = {
        "rows": f"Rows were dealt at random into {folding.count} folds, so overall coverage is near"
        " its level by construction; the regions are the test.",
        "group": f"Each group of {folding.column!r} lies whole in one of {folding.count} folds. Its"
        " rows hit or miss together, so the binomial bands are too narrow.",
        "time": f"The later half by {folding.column!r} was cut into {folding.count} folds, each"
        " predicted from earlier rows alone. The saved networks then learnt from all rows.",
    }[folding.by]
    same_inputs, same_rows = repeated_rows(table, cv.folds)
    if not same_inputs:
        return Finding("folds", f"{scheme} No row's inputs occur in two folds.")
    return Finding(
        "folds",
        f"{scheme} {same_inputs:,} rows have their inputs repeated in another fold, and"
        f" {same_rows:,} are exact duplicates. If they are copies, or one subject measured twice,"
        " they leak between folds and errors look too small: remove them, or name a group column.",
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
