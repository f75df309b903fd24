"""What to build for one dataset. Choices are made on validation rows, and reported on test rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import MARGIN, Differences
from bdl_assets.stats.race import Standings
from bdl_assets.stats.ties import excess_bounds, mean_excess, ties
from bdl_assets.sweeps.analysis.cube import ScoreCube, complete_replicates

CHOICE_METRICS = ("l1", "l2", "raw_epistemic_std")  # all that this module reads
ENSEMBLE_MARGIN = 0.02  # tighter than a tie's, since the two losses add up
_ROUNDING = 1e-3  # of the error: draws that differ by less are one network
_REPORTED_COLUMNS = ["width", "depth", "ensemble_size", "parameters", "test_l1", "test_stderr"]


@dataclass(frozen=True)
class EvidenceAndErrors:
    """Log evidence and log L1, each as [replicate, row of `architectures`]."""

    evidence: Array
    validation: Array
    test: Array

    @property
    def best_by_evidence(self) -> int:
        return int(self.evidence.mean(axis=0).argmax())

    @property
    def best_by_validation(self) -> int:
        return int(self.validation.mean(axis=0).argmin())


@np.errstate(over="ignore")  # with few replicates, a bound may be infinite
def compare_architectures(cube: ScoreCube, alpha: float, margin: float = MARGIN) -> pd.DataFrame:
    """The rows of `architectures`, cheapest first. Those whose fits all failed are left out."""
    replicates = cube.comparable_replicates
    if not len(replicates):
        return pd.DataFrame()
    scored = ~np.isnan(cube.scores("l1", "test")[replicates[0], ..., -1])
    w, d = np.nonzero(scored & cube.ok.any(axis=0))
    if not len(w):
        return pd.DataFrame()

    def at_largest_size(values: Array) -> Array:
        return values[replicates][:, w, d, -1]  # [replicate, architecture]

    errors = at_largest_size(cube.log_scores("l1", "validation"))
    excess = mean_excess(errors)
    bounds = excess_bounds(errors, alpha, cube.spec.overlap)
    if cube.stopped is not None:
        bounds = _bounds_after_race(
            errors, cube.stopped[replicates], alpha, margin, cube.spec.overlap
        )
    is_bounded = len(errors) > 1 and cube.stopped is None
    log_mse = 2 * at_largest_size(cube.log_scores("l2", "validation")).mean(axis=0)
    hidden_units = np.outer(cube.widths, cube.depths)[w, d]
    table = pd.DataFrame(
        {
            **cube.labels,
            "width": np.take(cube.widths, w),
            "depth": np.take(cube.depths, d),
            "ensemble_size": cube.sizes[-1],
            "parameters": cube.parameters[w, d],
            "validation_l1": np.exp(errors.mean(axis=0)),
            **_test_columns(at_largest_size(cube.scores("l1", "test")), cube),
            "excess": np.expm1(excess),
            "excess_high": np.expm1(bounds) if is_bounded else np.nan,
            "tied": ties(errors, bounds, margin),
            "information": cube.spec.train_size * log_mse + 2 * hidden_units,
        }
    ).sort_values(["parameters", "excess", "depth"], ignore_index=True)
    table["frontier"] = table["excess"] < table["excess"].cummin().shift(fill_value=np.inf)
    return table


def _bounds_after_race(
    finalists: Array, stopped: Array, alpha: float, margin: float, overlap: float
) -> Array:
    """Among finalists they are as wide as on the whole grid. Others count as far as they ran.

    They guide the choice and prove nothing: a rival stopped because its bound happened to be low.
    """
    count, stopped = finalists.shape[1], stopped[:, np.isfinite(stopped).any(axis=0)]
    share = max(count - 1, 1) / max(count + stopped.shape[1] - 1, 1)
    upper = Standings(np.hstack([finalists, stopped]), alpha, margin, overlap).upper
    against_stopped = np.fmax.reduce(upper[:count, count:], axis=1, initial=0)
    return np.maximum(excess_bounds(finalists, alpha * share, overlap), against_stopped)


def recommend(
    cube: ScoreCube, architectures: pd.DataFrame, alpha: float
) -> Iterator[dict[str, Any]]:
    """The rows of `recommendations`, from those of `compare_architectures`."""
    if architectures.empty:
        return

    def choose(rule: str, among: pd.DataFrame, lowest: list[str]) -> dict[str, Any]:
        first = among.sort_values(lowest, kind="stable").iloc[0]
        return _recommendation(cube, rule, first, len(cube.comparable_replicates))

    tied, parameters = architectures[architectures["tied"]], architectures["parameters"]
    cheapest = choose("cheapest_tied", tied, lowest=["parameters"])
    yield choose("best", architectures, lowest=["excess"])
    yield cheapest
    if cube.stopped is not None:  # the other rules need the whole grid
        yield from _smallest_ensemble(cube, cheapest, alpha)
        return
    yield choose("saturating_width", tied, lowest=["width", "excess"])
    at_best_depth = architectures.sort_values("excess", kind="stable").drop_duplicates("width")
    yield choose("information_criterion", at_best_depth, lowest=["information"])
    yield from _smallest_ensemble(cube, cheapest, alpha)
    first, last = (math.ceil(math.log10(count)) for count in parameters.iloc[[0, -1]])
    for budget in (10**power for power in range(first, last + 1)):
        affordable = architectures[parameters <= budget]
        yield choose("budget", affordable, lowest=["excess"]) | {"budget": budget}
    evidence = cube.variant.capabilities.evidence
    if evidence and (scores := evidence_and_errors(cube, architectures)):
        chosen = architectures.iloc[scores.best_by_evidence]
        yield _recommendation(cube, evidence.rule, chosen, len(scores.test))


def evidence_and_errors(cube: ScoreCube, architectures: pd.DataFrame) -> EvidenceAndErrors | None:
    """Gives None unless at least two architectures have evidence in every complete replicate."""
    w = np.searchsorted(cube.widths, architectures["width"])
    d = np.searchsorted(cube.depths, architectures["depth"])
    # An architecture without evidence never wins by it, but validation may still choose it.
    evidence = np.where(np.isnan(cube.log_evidence), -np.inf, cube.log_evidence)
    errors = [cube.log_scores("l1", split)[..., -1] for split in ("validation", "test")]
    stacked = complete_replicates(np.stack([evidence, *errors], axis=1)[..., w, d])
    evidence, validation, test = stacked.swapaxes(0, 1)
    if not len(test) or np.isfinite(evidence).all(axis=0).sum() < 2:
        return None
    return EvidenceAndErrors(evidence, validation, test)


def _recommendation(
    cube: ScoreCube, rule: str, architecture: pd.Series, replicates: int
) -> dict[str, Any]:
    reported = architecture[_REPORTED_COLUMNS].to_dict()
    return cube.labels | reported | {"rule": rule, "replicates": replicates}


def _smallest_ensemble(
    cube: ScoreCube, cheapest: dict[str, Any], alpha: float
) -> Iterator[dict[str, Any]]:
    all_sizes = cube.index_of(cheapest)[:-1]
    errors = complete_replicates(cube.log_scores("l1", "validation")[all_sizes])
    if len(errors):
        excess = Differences.of(errors - errors[:, -1:], cube.spec.overlap)  # [size]
        # Any of the smaller sizes could pass by luck, so they share the error rate.
        bounds = excess.upper(alpha / max(len(cube.sizes) - 1, 1)) if excess.n > 1 else excess.mean
        will_do = (bounds < np.log1p(ENSEMBLE_MARGIN)) & _keeps_the_spread(cube, all_sizes)
        smallest = int(will_do.argmax())
        test = complete_replicates(cube.scores("l1", "test")[all_sizes])
        yield cheapest | {
            "rule": "smallest_ensemble",
            "ensemble_size": cube.sizes[smallest],
            "replicates": len(errors),
            **_test_columns(test[:, smallest], cube),
        }


def _keeps_the_spread(cube: ScoreCube, all_sizes: tuple[slice, int, int]) -> Array:
    """[size]. A few draws may predict as well as many, and yet lose their uncertainty."""
    spread, error = (
        np.nansum(cube.scores(metric, "validation")[all_sizes], axis=0)
        for metric in ("raw_epistemic_std", "l1")
    )
    return spread >= (1 - MARGIN) * spread[-1] - _ROUNDING * error[-1]


def _test_columns(test_l1: Array, cube: ScoreCube) -> dict[str, Array]:
    errors = Differences.of(test_l1, cube.spec.overlap)
    return {"test_l1": errors.mean, "test_stderr": errors.stderr}
