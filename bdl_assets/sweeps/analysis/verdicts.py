"""The paper's three claims on one dataset: rows of `verdicts`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import EXPLORATORY, EXPLORATORY_UP_TO, INCONCLUSIVE
from bdl_assets.stats.optima import Judgement, inner_optimum, widest_is_best
from bdl_assets.sweeps.analysis.cube import Cube, whole_rows

Row = dict[str, Any]

# claim -> its test, the fewest values that its axis needs, and their name
_CLAIMS: dict[str, tuple[Callable[[Array], Judgement], int, str]] = {
    "optimal_depth": (inner_optimum, 3, "depths"),
    "no_optimal_width": (widest_is_best, 2, "widths"),
    "optimal_ensemble_size": (inner_optimum, 3, "ensemble sizes"),
}


def verdicts(cube: Cube, synthetic: bool = True) -> Iterator[Row]:
    """A table has neither a known noise nor ood rows."""
    for metric, split in product(("l1", "bd"), ("test", "ood")) if synthetic else [("l1", "test")]:
        for row in _claims(cube, cube.logs(metric, split), cube.chosen_depths(metric)):
            yield cube.labels | {"metric": metric, "split": split} | row


def _claims(cube: Cube, errors: Array, chosen: list[int | None]) -> Iterator[Row]:
    largest = cube.sizes[-1]
    at_chosen = np.full_like(errors[:, :, 0], np.nan)  # [replicate, width, size]
    ok = np.zeros_like(cube.ok[:, :, 0])
    for w, (width, d) in enumerate(zip(cube.widths, chosen, strict=True)):
        if d is not None:
            at_chosen[:, w], ok[:, w] = errors[:, w, d], cube.ok[:, w, d]
        row = _judge("optimal_depth", cube.depths, errors[:, w, :, -1], cube.ok[:, w])
        yield row | {"width": width, "ensemble_size": largest}
        row = _judge("optimal_ensemble_size", cube.sizes, at_chosen[:, w], ok[:, w])
        yield row | {"width": width, "depth": None if d is None else cube.depths[d]}
    yield _judge("no_optimal_width", cube.widths, at_chosen[..., -1], ok) | {
        "ensemble_size": largest
    }


def _judge(claim: str, axis: tuple[int, ...], errors: Array, ok: Array) -> Row:
    test, least, values = _CLAIMS[claim]
    whole = whole_rows(errors)
    row = {"claim": claim, "replicates": len(whole)}
    if len(axis) < least:
        reason = f"it needs at least {least} {values}, and the grid has {len(axis)}"
    elif not len(whole):
        reason = "cells of the grid that it needs are missing"
    elif not ok.any():
        reason = "every fit that it compares collapsed or diverged"
    else:
        judgement = test(whole)
        row |= asdict(judgement) | {"best": axis[judgement.best]}
        if judgement.verdict == EXPLORATORY:
            short = len(whole) < len(errors)
            cause = "cells of the grid are missing" if short else f"the study has {len(whole)}"
            row["reason"] = f"it needs more than {EXPLORATORY_UP_TO} replicates, and {cause}"
        return row
    verdict = INCONCLUSIVE if len(errors) > EXPLORATORY_UP_TO else EXPLORATORY
    return row | {"verdict": verdict, "reason": reason}
