"""Judges the paper's three claims on one dataset, giving the rows of `verdicts`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.finding import unconverged_reason
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO, Verdict
from bdl_assets.stats.optima import Judgement, inner_optimum, widest_is_best
from bdl_assets.sweeps.analysis.cube import ScoreCube, complete_replicates


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim of Harilal et al. (2021), with its test and its wording."""

    name: str  # as `verdicts.claim` stores it
    axis: str  # in words
    axis_column: str  # the column of `studies` that lists the axis
    test: Callable[[Array, float], Judgement]
    fewest_values: int  # that the test needs on the axis
    in_paper: str
    in_short: str  # what the test asks, for the first screen
    effect: str  # what the effect measures; {} stands for its value


OPTIMAL_DEPTH = Claim(
    name="optimal_depth",
    axis="depth",
    axis_column="depths",
    test=inner_optimum,
    fewest_values=3,
    in_paper="some depth is best, and deeper networks predict worse",
    in_short="Some depth is best",
    effect="the best inner depth gains {} on the better of the shallowest and the deepest",
)
NO_OPTIMAL_WIDTH = Claim(
    name="no_optimal_width",
    axis="width",
    axis_column="widths",
    test=widest_is_best,
    fewest_values=2,
    in_paper="no width is best: wider networks keep gaining, though ever less",
    in_short="Wider is no worse",
    effect="the widest network gains {} on the best narrower one",
)
OPTIMAL_ENSEMBLE_SIZE = Claim(
    name="optimal_ensemble_size",
    axis="ensemble size",
    axis_column="ensemble_sizes",
    test=inner_optimum,
    fewest_values=3,
    in_paper=(
        "some ensemble size is best at reproducing the noise, judged by Bhattacharyya distance"
    ),
    in_short="Some ensemble size is best",
    effect="the best inner size gains {} on the better of the smallest and the largest",
)
CLAIMS = (OPTIMAL_DEPTH, NO_OPTIMAL_WIDTH, OPTIMAL_ENSEMBLE_SIZE)


def verdicts(cube: ScoreCube, alpha: float) -> Iterator[dict[str, Any]]:
    if isinstance(cube.spec, SyntheticSpec):
        measures = list(product(("l1", "bd"), ("test", "ood")))
    else:  # a table has neither a known noise nor out-of-distribution rows
        measures = [("l1", "test")]
    for metric, split in measures:
        for row in _judge_claims(cube, metric, split, alpha):
            yield cube.labels | {"metric": metric, "split": split} | row


def _judge_claims(
    cube: ScoreCube, metric: str, split: str, alpha: float
) -> Iterator[dict[str, Any]]:
    errors, largest = cube.log_scores(metric, split), cube.sizes[-1]
    unconverged = cube.unconverged_ood if split == "ood" else cube.unconverged
    chosen = cube.chosen_depths(metric)
    at_chosen = slice(None), np.arange(len(chosen)), [d or 0 for d in chosen]
    has_depth = np.array([d is not None for d in chosen])
    by_size = np.where(has_depth[:, None], errors[at_chosen], np.nan)  # [replicate, width, size]

    def judge(claim: Claim, axis: tuple[int, ...], values: Array, fits: Any) -> dict[str, Any]:
        row = _judge(claim, axis, values, cube.ok[fits], alpha)
        if "effect" in row and unconverged[fits].any():
            reason = unconverged_reason(ood=not cube.unconverged[fits].any())
            row |= {
                "verdict": Verdict.INCONCLUSIVE.value,
                "reason": reason,
                "replicates_needed": None,
            }
        return row

    for w, (width, d) in enumerate(zip(cube.widths, chosen, strict=True)):
        row = judge(OPTIMAL_DEPTH, cube.depths, errors[:, w, :, -1], np.s_[:, w])
        yield row | {"width": width, "ensemble_size": largest}
        row = judge(OPTIMAL_ENSEMBLE_SIZE, cube.sizes, by_size[:, w], np.s_[:, w, d or 0])
        yield row | {"width": width, "depth": None if d is None else cube.depths[d]}
    row = judge(NO_OPTIMAL_WIDTH, cube.widths, by_size[..., -1], at_chosen)
    yield row | {"ensemble_size": largest}


def _judge(
    claim: Claim, axis: tuple[int, ...], errors: Array, ok: Array, alpha: float
) -> dict[str, Any]:
    complete = complete_replicates(errors)
    row = {"claim": claim.name, "replicates": len(complete)}
    if len(axis) < claim.fewest_values:
        reason = (
            f"it needs at least {claim.fewest_values} {claim.axis}s, and the grid has {len(axis)}"
        )
    elif not len(complete):
        reason = "cells of the grid that it needs are missing"
    elif not ok.any():
        reason = "every fit that it compares collapsed or diverged"
    else:
        judgement = claim.test(complete, alpha)
        row |= asdict(judgement)
        row |= {"verdict": judgement.verdict.value, "best": axis[judgement.best]}
        if judgement.verdict == Verdict.EXPLORATORY:
            has_gaps = len(complete) < len(errors)
            cause = "cells of the grid are missing" if has_gaps else f"the study has {len(errors)}"
            row["reason"] = f"it needs more than {EXPLORATORY_UP_TO} replicates, and {cause}"
        return row
    verdict = Verdict.of(supported=False, refuted=False, replicates=len(errors))
    return row | {"verdict": verdict.value, "reason": reason}
