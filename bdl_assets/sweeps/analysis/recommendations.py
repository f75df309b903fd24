"""What to build for one dataset. Validation rows choose, and test rows report."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import ALPHA, MARGIN, Differences
from bdl_assets.sweeps.analysis.cube import Cube, whole_rows

ENSEMBLE_MARGIN = 0.02  # tighter than a tie, since it comes on top of one


def compare_architectures(cube: Cube, train_size: int) -> pd.DataFrame:
    """Rows of `architectures`, the cheapest first. Those that never learnt are left out."""
    if not len(cube.replicates):
        return pd.DataFrame()
    scored = ~np.isnan(cube.scores("l1", "test")[cube.replicates[0], ..., -1])
    w, d = np.nonzero(scored & cube.ok.any(axis=0))
    if not len(w):
        return pd.DataFrame()

    def at_largest(values: Array) -> Array:
        return values[cube.replicates][:, w, d, -1]  # [replicate, architecture]

    errors = at_largest(cube.logs("l1", "validation"))
    excess = Differences.of(errors - errors[:, [errors.mean(axis=0).argmin()]])
    log_mse = 2 * at_largest(cube.logs("l2", "validation")).mean(axis=0)
    table = pd.DataFrame(
        {
            **cube.labels,
            "width": np.take(cube.widths, w),
            "depth": np.take(cube.depths, d),
            "ensemble_size": cube.sizes[-1],
            "parameters": cube.parameters[w, d],
            "validation_l1": np.exp(errors.mean(axis=0)),
            **_reported(at_largest(cube.scores("l1", "test"))),
            "excess": np.expm1(excess.mean),
            "tied": _within(excess, MARGIN),
            "information": train_size * log_mse + 2 * np.outer(cube.widths, cube.depths)[w, d],
        }
    ).sort_values(["parameters", "excess", "depth"], ignore_index=True)
    table["frontier"] = table["excess"] < table["excess"].cummin().shift(fill_value=np.inf)
    return table


def recommend(cube: Cube, table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Rows of `recommendations`, from those of `compare_architectures`."""
    if table.empty:
        return
    shown = [
        *cube.labels,
        "width",
        "depth",
        "ensemble_size",
        "parameters",
        "test_l1",
        "test_stderr",
    ]

    def least(rule: str, among: pd.DataFrame, *by: str) -> dict[str, Any]:
        [row] = among.sort_values(list(by), kind="stable")[shown].head(1).to_dict("records")
        return row | {"rule": rule, "replicates": len(cube.replicates)}

    tied = table[table["tied"]]
    cheapest = least("cheapest_tied", tied, "parameters")
    yield least("best", table, "excess")
    yield cheapest
    yield least("saturating_width", tied, "width", "excess")
    at_best_depth = table.sort_values("excess", kind="stable").drop_duplicates("width")
    yield least("information_criterion", at_best_depth, "information")
    yield from _smallest_ensemble(cube, cheapest)
    first, last = (math.ceil(math.log10(count)) for count in table["parameters"].iloc[[0, -1]])
    for budget in (10**power for power in range(first, last + 1)):
        yield least("budget", table[table["parameters"] <= budget], "excess") | {"budget": budget}


def _smallest_ensemble(cube: Cube, chosen: dict[str, Any]) -> Iterator[dict[str, Any]]:
    cell = (slice(None), cube.widths.index(chosen["width"]), cube.depths.index(chosen["depth"]))
    errors = whole_rows(cube.logs("l1", "validation")[cell])  # [replicate, size]
    if len(errors):
        m = int(_within(Differences.of(errors - errors[:, -1:]), ENSEMBLE_MARGIN).argmax())
        yield chosen | {
            "rule": "smallest_ensemble",
            "ensemble_size": cube.sizes[m],
            "replicates": len(errors),
            **_reported(whole_rows(cube.scores("l1", "test")[cell])[:, m]),
        }


def _within(excess: Differences, margin: float) -> Array:
    """Shown to be no worse than the margin, so that noise alone never makes a tie."""
    return (excess.upper(ALPHA) if excess.n > 1 else excess.mean) < np.log1p(margin)


def _reported(test: Array) -> dict[str, Array]:
    errors = Differences.of(test)
    return {"test_l1": errors.mean, "test_stderr": errors.std / math.sqrt(errors.n)}
