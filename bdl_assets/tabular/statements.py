"""A model's rows of `findings`: what was measured, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from bdl_assets.stats.bounds import ALPHA, Differences, verdict_of
from bdl_assets.tables.table import Table
from bdl_assets.tabular.choice import TIE
from bdl_assets.tabular.crossing import SIZE_TIE, Crossed
from bdl_assets.tabular.trust import LEVEL, repeated_rows

Row = dict[str, Any]
_NAMES = {
    "linear": "linear regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def findings(
    table: Table,
    candidates: pd.DataFrame,
    crossed: Crossed,
    predictions: pd.DataFrame,
    coverages: pd.DataFrame,
) -> pd.DataFrame:
    own = predictions[predictions["predictor"] == "model"]
    rows = [
        _baselines(predictions),
        *_coverage(own, coverages),
        {"finding": "architecture", "statement": _architecture(candidates, crossed)},
        {"finding": "table", "statement": " ".join(table.notes)},
        {"finding": "folds", "statement": _folds(table, crossed)},
    ]
    return pd.DataFrame(rows)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def _baselines(predictions: pd.DataFrame) -> Row:
    """A paired t test over the folds, of squared error against the best baseline's."""
    squares = predictions.assign(square=(predictions["y"] - predictions["mean"]) ** 2)
    rmse = squares.groupby("predictor")["square"].mean() ** 0.5
    ours, others = rmse["model"], rmse.drop("model").sort_values()
    best, by_fold = others.index[0], squares.pivot_table("square", "fold", "predictor")
    gap = Differences.of((by_fold["model"] - by_fold[best]).to_numpy())
    better, worse = bool(gap.upper(ALPHA / 2) < 0), bool(gap.lower(ALPHA / 2) > 0)
    certainty = "is more than noise" if better or worse else "may be noise"
    theirs, name = _number(others.iloc[0]), _NAMES[best]
    if others.iloc[0] < ours:
        lead = (
            f"A baseline wins: {name} beats the networks, with an RMSE of {theirs} against"
            f" {_number(ours)}"
        )
    else:
        lead = (
            f"The networks beat every baseline, with an RMSE of {_number(ours)} against {theirs}"
            f" for {name}"
        )
    rest = ", ".join(f"{_NAMES[key]} {_number(value)}" for key, value in others.iloc[1:].items())
    untouched = squares.query("predictor == 'model' and not chose")["square"]
    clean = (
        f" On the {len(untouched):,} rows that had no say in the search, the networks' RMSE is"
        f" {_number(untouched.mean() ** 0.5)}."
    )
    return {
        "finding": "baselines",
        "verdict": verdict_of(better, worse, gap.n),
        "effect": 1 - ours / others.iloc[0] if others.iloc[0] else None,
        "replicates": gap.n,
        "statement": f"{lead} on held-out rows. The gap {certainty}. The others: {rest}."
        + clean * (len(untouched) > 0),
    }


def _coverage(own: pd.DataFrame, coverages: pd.DataFrame) -> Iterator[Row]:
    [overall] = coverages[coverages["split_by"].isna() & (coverages["level"] == LEVEL)].itertuples()
    holds = overall.band_low <= overall.coverage <= overall.band_high
    yield {
        "finding": "coverage",
        "effect": overall.coverage,
        "statement": f"90% intervals held {overall.coverage:.1%} of {overall.n:,} held-out rows,"
        f" {'inside' if holds else 'outside'} the {overall.band_low:.1%} to {overall.band_high:.1%}"
        " that chance allows. Their median width is"
        f" {_number((own['upper'] - own['lower']).median())},"
        f" and the mean log density {own['log_density'].mean():.2f}.",
    }
    regions = coverages[coverages["split_by"].notna()]
    chances = [
        binomtest(round(row.coverage * row.n), row.n, LEVEL, alternative="less").pvalue
        for row in regions.itertuples()
    ]
    worst, short = (
        regions.iloc[int(np.argmin(chances))],
        sum(p < ALPHA / len(regions) for p in chances),
    )
    verdict = f"{short} of {len(regions)} regions" if short else f"None of {len(regions)} regions"
    yield {
        "finding": "regions",
        "statement": f"{verdict} fell short of 90% by more than chance, allowing for their number."
        " The"
        f" weakest is where {worst['split_by']} is {worst['region']}: {worst['coverage']:.0%} of"
        f" {worst['n']:,} rows.",
    }


def _architecture(candidates: pd.DataFrame, crossed: Crossed) -> str:
    [chosen], best = (
        candidates[candidates["chosen"]].itertuples(),
        candidates.loc[candidates["excess"].idxmin()],
    )
    reason = (
        f"had the least validation loss of {len(candidates)} candidates, and no cheaper one was"
        f" shown to be within {TIE:.0%} of it"
        if chosen.excess == 0
        else f"is, of {len(candidates)} candidates, the cheapest whose validation loss was shown to"
        f" be within {TIE:.0%} of the best's"
        f" (width {best['width']}, depth {best['depth']}, {best['steps']:,} steps)"
    )
    model, activation = crossed.model, crossed.model.network.activation
    return (
        f"Width {chosen.width} and depth {chosen.depth} with {activation}, trained for"
        f" {chosen.steps:,} steps, {reason}. The model is {model.weights.shape[1]} such networks"
        " for each"
        f" of {len(model.weights)} folds: the fewest within {SIZE_TIE:.0%} of the best ensemble of"
        f" up to {crossed.tried}. Its errors are Student-t with {model.calibration.tails:.1f}"
        " degrees of freedom."
    )


def _folds(table: Table, crossed: Crossed) -> str:
    folding = table.folding
    how = {
        "rows": f"Rows were dealt at random into {folding.count} folds, so overall coverage is near"
        " its level by construction; the regions are the test.",
        "group": f"Each group of {folding.column!r} lies whole in one of {folding.count} folds. Its"
        " rows hit or miss together, so the binomial bands are too narrow.",
        "time": f"The later half by {folding.column!r} was cut into {folding.count} folds, each"
        " predicted from earlier rows alone. The saved networks then learnt from all rows.",
    }[folding.by]
    same_inputs, same_rows = repeated_rows(table, crossed.folds)
    if not same_inputs:
        return f"{how} No row's inputs occur in two folds."
    return (
        f"{how} {same_inputs:,} rows have their inputs repeated in another fold, and {same_rows:,}"
        " are"
        " exact duplicates. If they are copies, or one subject measured twice, they leak between"
        " folds and errors look too small: remove them, or give --group."
    )
