"""Judges the paper's three claims on one dataset, giving the rows of `verdicts`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import percent
from bdl_assets.data.spec import DataSpec
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.finding import UNDER_THE_MARGIN, unconverged_reason
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO, Verdict
from bdl_assets.stats.optima import Judgement, inner_optimum, widest_is_best
from bdl_assets.study.cells import is_tuned
from bdl_assets.sweeps.analysis.cube import ScoreCube, complete_replicates
from bdl_assets.sweeps.criteria import Criteria, measure_in_words

NO_ROOM = "the noise floor leaves no room for a gain as large as the margin"
ONE_RECIPE = "This is about one training recipe, which was not tuned."


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim of Harilal et al. (2021), with its test and its wording."""

    name: str  # as `verdicts.claim` stores it
    axis: str  # in words
    axis_column: str  # the column of `studies` that lists the axis
    test: Callable[[Array, float, float, float], Judgement]
    fewest_values: int  # that the test needs on the axis
    in_paper: str
    in_short: str  # what the test asks, for the first screen
    favoured: str  # the effect is the share of the rival's error that this saves
    rival: str

    @property
    def effect(self) -> str:
        """What the effect measures; {} stands for its value."""
        return f"{self.favoured} gains {{}} on {self.rival}"

    @property
    def is_inner(self) -> bool:
        """Whether it favours the values inside the axis, and not the last."""
        return self.test is inner_optimum

    @property
    def small_effect(self) -> str:
        """What the margin is for."""
        return "gain" if self.is_inner else "loss"


OPTIMAL_DEPTH = Claim(
    name="optimal_depth",
    axis="depth",
    axis_column="depths",
    test=inner_optimum,
    fewest_values=3,
    in_paper="some depth is best, and deeper networks predict worse",
    in_short="Some depth is best",
    favoured="a middle depth",
    rival="the better of the shallowest and the deepest",
)
NO_OPTIMAL_WIDTH = Claim(
    name="no_optimal_width",
    axis="width",
    axis_column="widths",
    test=widest_is_best,
    fewest_values=2,
    in_paper="no width is best: wider networks keep gaining, though ever less",
    in_short="Wider is no worse",
    favoured="the widest network",
    rival="the best narrower one",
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
    favoured="an ensemble of middle size",
    rival="the better of the smallest and the largest",
)
CLAIMS = (OPTIMAL_DEPTH, NO_OPTIMAL_WIDTH, OPTIMAL_ENSEMBLE_SIZE)


@dataclass(frozen=True, kw_only=True)
class ClaimCase:
    """One claim on one dataset and model, by one metric and split."""

    claim: Claim
    scope: dict[str, Any]  # the columns of `verdicts` that name it
    axis: tuple[int, ...]
    errors: Array  # logarithms, [replicate, position on the axis]
    floor: Array  # the same of a perfect model, [replicate]; NaN where it sets no limit
    any_ok: bool
    unconverged: str | None  # the reason, if some of its chains did not converge
    spec: DataSpec

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be tested at all."""
        claim, values = self.claim, len(self.axis)
        if values < claim.fewest_values:
            return (
                f"it needs at least {claim.fewest_values} {claim.axis}s, and the grid has {values}"
            )
        if not len(complete_replicates(self.errors)):
            return "cells of the grid that it needs are missing"
        return None if self.any_ok else "every fit that it compares collapsed or diverged"

    @property
    def room(self) -> float:
        """The log ratio by which even a perfect model would beat the better end of the axis."""
        above = complete_replicates(self.errors - self.floor[:, None])
        return above[:, [0, -1]].mean(axis=0).min() if len(above) else np.inf


def claim_cases(cube: ScoreCube, criteria: Criteria) -> Iterator[ClaimCase]:
    for metric, split in criteria.measures(synthetic=isinstance(cube.spec, SyntheticSpec)):
        yield from _cases_by(cube, metric, split)


def _cases_by(cube: ScoreCube, metric: str, split: str) -> Iterator[ClaimCase]:
    errors, largest = cube.log_scores(metric, split), cube.sizes[-1]
    unconverged = cube.unconverged_ood if split == "ood" else cube.unconverged
    chosen = cube.chosen_depths(metric)
    at_chosen = slice(None), np.arange(len(chosen)), [d or 0 for d in chosen]
    has_depth = np.array([d is not None for d in chosen])
    by_size = np.where(has_depth[:, None], errors[at_chosen], np.nan)  # [replicate, width, size]

    def case(
        claim: Claim, axis: tuple[int, ...], values: Array, fits: Any, **scope: int | None
    ) -> ClaimCase:
        reason = unconverged_reason(ood=not cube.unconverged[fits].any())
        return ClaimCase(
            claim=claim,
            scope=cube.labels | {"claim": claim.name, "metric": metric, "split": split} | scope,
            axis=axis,
            errors=values.copy(),  # a view would keep the whole cube in memory
            floor=cube.log_floor(metric, split),
            any_ok=bool(cube.ok[fits].any()),
            unconverged=reason if unconverged[fits].any() else None,
            spec=cube.spec,
        )

    for w, (width, d) in enumerate(zip(cube.widths, chosen, strict=True)):
        by_depth, depth = errors[:, w, :, -1], None if d is None else cube.depths[d]
        yield case(
            OPTIMAL_DEPTH, cube.depths, by_depth, np.s_[:, w], width=width, ensemble_size=largest
        )
        fits = np.s_[:, w, d or 0]
        yield case(OPTIMAL_ENSEMBLE_SIZE, cube.sizes, by_size[:, w], fits, width=width, depth=depth)
    # It rests on every fit, since a stuck chain can keep a depth from being chosen.
    yield case(NO_OPTIMAL_WIDTH, cube.widths, by_size[..., -1], np.s_[:], ensemble_size=largest)


def judge(case: ClaimCase, alpha: float, margin: float) -> dict[str, Any]:
    """Its row of `verdicts`."""
    complete, planned = complete_replicates(case.errors), len(case.errors)
    row = case.scope | {"replicates": len(complete)}
    if case.obstacle:
        verdict = Verdict.of(supported=False, refuted=False, replicates=planned)
        row |= {"verdict": verdict.value, "reason": case.obstacle}
        return row | {"statement": f"Nothing can be concluded: {case.obstacle}."}
    judgement = case.claim.test(complete, alpha, margin, case.spec.overlap)
    row |= asdict(judgement)
    row |= {"verdict": judgement.verdict.value, "best": case.axis[judgement.best]}
    if judgement.verdict == Verdict.EXPLORATORY:
        cause = (
            "cells of the grid are missing"
            if len(complete) < planned
            else f"the study has {planned}"
        )
        row["reason"] = f"it needs more than {EXPLORATORY_UP_TO} replicates, and {cause}"
    if reason := case.unconverged or lack_of_room(case.claim, judgement.verdict, case.room, margin):
        row |= {"verdict": Verdict.INCONCLUSIVE.value, "reason": reason, "replicates_needed": None}
    subject = "On this table"
    if isinstance(case.spec, SyntheticSpec):
        subject = (
            f"Over {len(complete):,} functions"
            if case.spec.fresh_signal and len(complete) > 1
            else "On one fixed function"
        )
    return row | {"statement": statement(subject, case.claim, row)}


def refuted_without_room(verdict: Verdict | None, room: float, margin: float) -> bool:
    """A gain is not refuted where no model could have made it."""
    return verdict == Verdict.NOT_SUPPORTED and room < -np.log1p(-margin)


def lack_of_room(claim: Claim, verdict: Verdict, room: float, margin: float) -> str | None:
    return NO_ROOM if claim.is_inner and refuted_without_room(verdict, room, margin) else None


def gain_with_bounds(row: Any) -> str:
    gain = percent(row["effect"])
    if row["effect_low"] is None or np.isnan(row["effect_low"]):
        return gain
    return f"{gain} ({percent(row['effect_low'])} to {percent(row['effect_high'])})"


def is_under_the_margin(claim: Claim, row: Any) -> bool:
    """Whether the effect is shown both to exist and to be too small to matter."""
    if claim.is_inner:
        is_small = row["verdict"] == Verdict.NOT_SUPPORTED or row.get("reason") == NO_ROOM
        return is_small and row["effect_low"] > 0
    return row["verdict"] == Verdict.SUPPORTED and row["effect_high"] < 0


def statement(subject: str, claim: Claim, row: dict[str, Any]) -> str:
    measure = measure_in_words(row["metric"], row["split"])
    sentences = [f"{subject}, by {measure}, {claim.effect.format(gain_with_bounds(row))}."]
    if is_under_the_margin(claim, row):
        sentences.append(f"The {claim.small_effect} is {UNDER_THE_MARGIN}.")
    if row.get("reason"):
        sentences.append(f"It is {row['verdict']}, as {row['reason']}.")
    if not is_tuned(row["variant"]):
        sentences.append(ONE_RECIPE)
    return " ".join(sentences)
