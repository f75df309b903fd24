"""Choosing an architecture by its evidence, which needs no validation rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import judged_excess
from bdl_assets.sweeps.analysis.cube import Cube, whole_rows

RULES = {"vi": "free_energy", "laplace": "marginal_likelihood"}


def _measures(cube: Cube, table: pd.DataFrame) -> Array:
    """[(evidence, validation error, test error), replicate, architecture]"""
    w = np.searchsorted(cube.widths, table["width"])
    d = np.searchsorted(cube.depths, table["depth"])
    evidence = np.where(np.isnan(cube.evidence), -np.inf, cube.evidence)  # then it never wins
    errors = (cube.logs("l1", split)[..., -1] for split in ("validation", "test"))
    return whole_rows(np.stack([evidence, *errors], axis=1)[..., w, d]).swapaxes(0, 1)


def choice_by_evidence(
    cube: Cube, table: pd.DataFrame
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A recommendation over all replicates, and a finding on each replicate's own choice.

    The finding is supported if its test error is shown to be within the margin of validation's.
    """
    rule = RULES.get(cube.labels["method"])
    if rule is None:
        return
    evidence, validation, test = _measures(cube, table)
    if np.isfinite(evidence).all(axis=0).sum() < 2 or not len(test):
        return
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
