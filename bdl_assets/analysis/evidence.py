"""Choosing an architecture by its evidence, which needs no validation rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.analysis.bounds import judged_excess
from bdl_assets.analysis.cube import Cube, whole_rows
from bdl_assets.arrays import Array

RULES = {"vi": "free_energy", "laplace": "marginal_likelihood"}


def _candidates(cube: Cube, table: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """Those with evidence, and [replicate, (evidence, validation, test), architecture]."""
    w, d = (
        np.searchsorted(cube.widths, table["width"]),
        np.searchsorted(cube.depths, table["depth"]),
    )
    errors = (cube.logs("l1", split)[..., -1] for split in ("validation", "test"))
    values = np.stack([cube.evidence, *errors], axis=1)[..., w, d]
    known = ~np.isnan(values[:, 0]).all(axis=0)
    values[:, 0] = np.nan_to_num(values[:, 0], nan=-np.inf)  # a diverged fit has none
    return table[known], whole_rows(values[..., known])


def choice_by_evidence(
    cube: Cube, architectures: pd.DataFrame
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A recommendation over all replicates, and a finding on each replicate's own choice.

    The finding is supported if its test error is shown to be within the margin of validation's.
    """
    rule = RULES.get(cube.labels["method"])
    if rule is None:
        return
    table, values = _candidates(cube, architectures)
    if len(table) < 2 or not len(values):
        return
    evidence, validation, test = values.swapaxes(0, 1)
    runs, ours, theirs = np.arange(len(test)), evidence.argmax(axis=1), validation.argmin(axis=1)
    chosen, best = (table.iloc[int(v.mean(axis=0).argmin())] for v in (-evidence, validation))
    shown = ["width", "depth", "ensemble_size", "parameters", "test_l1", "test_stderr"]
    recommendation = cube.labels | chosen[shown].to_dict() | {"rule": rule, "replicates": len(runs)}
    finding: dict[str, Any] = cube.labels | judged_excess(test[runs, ours] - test[runs, theirs])
    finding["finding"] = f"{rule}_chooses_as_well_as_validation"
    finding["statement"] = (
        f"On {finding['dataset']}, {rule.replace('_', ' ')} chooses width {chosen['width']} and"
        f" depth {chosen['depth']}, and validation width {best['width']} and depth {best['depth']}."
        f" Run by run they agree in {(ours == theirs).sum()} of {len(runs)}, and its choice has"
        f" {1 + finding['effect']:.2f} times the test L1 of validation's."
    )
    yield recommendation, finding
