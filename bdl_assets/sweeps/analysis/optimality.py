"""Computes every table that the `optimality` stage adds."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import duckdb
import pandas as pd

from bdl_assets.data.noise import noise_std
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.finding import Finding, findings_frame
from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.sweeps.analysis import hypotheses
from bdl_assets.sweeps.analysis.baseline import Challenger, beats_the_baselines
from bdl_assets.sweeps.analysis.cube import ScoreCube, read_cubes
from bdl_assets.sweeps.analysis.depth_trends import DepthChoice, best_depths, depth_trends
from bdl_assets.sweeps.analysis.ensemble_size import ensemble_laws, metric_artefacts
from bdl_assets.sweeps.analysis.pooled import pooled_claims
from bdl_assets.sweeps.analysis.recommendations import (
    CHOICE_METRICS,
    compare_architectures,
    recommend,
)
from bdl_assets.sweeps.analysis.rule import Landscape, fitted_rules
from bdl_assets.sweeps.analysis.verdicts import ClaimCase, claim_cases, judge
from bdl_assets.sweeps.study import Sweep

VERSION = 13  # raise it when any of these tables would change
_ROW_TABLES = ("verdicts", "architectures", "recommendations", "ensemble_laws")
TABLES = (*_ROW_TABLES, "pooled", "rules", "rule_trials", "race", "findings")


def analyse(connection: duckdb.DuckDBPyConnection, study: Sweep) -> list[pd.DataFrame]:
    """Returns a frame for each of TABLES."""
    alpha, margin = alpha_per_look(len(study.looks)), study.criteria.margin
    if study.stopped:
        return _after_race(connection, study, alpha)
    rows: dict[str, list[dict[str, Any]]] = {table: [] for table in _ROW_TABLES}
    findings: list[Finding] = []
    choices: list[DepthChoice] = []
    cases: list[ClaimCase] = []
    landscapes: list[Landscape] = []
    challengers: list[Challenger] = []
    at_best = {}
    for cube in read_cubes(connection, study):
        architectures = compare_architectures(cube, alpha, margin)
        rows["architectures"] += architectures.to_dict("records")
        rows["recommendations"] += recommend(cube, architectures, alpha)
        if cube.variant in study.grid_variants:
            cases += claim_cases(cube, study.criteria)
            landscapes += Landscape.of(cube, study.criteria.metrics[0])
            rows["ensemble_laws"] += ensemble_laws(cube)
            choices += best_depths(cube)
        if architectures.empty:
            continue
        best = architectures.loc[architectures["excess"].idxmin()].to_dict()
        findings += [
            finding.unless_unconverged(cube.has_unconverged(best))
            for finding in _against_the_truth(cube, best, alpha)
        ]
        findings += hypotheses.evidence_chooses_well(cube, architectures, alpha)
        at_best[cube.spec.label, cube.variant] = hypotheses.AtBest.of(cube, best)
        challengers.append(Challenger.of(cube, best, study.criteria))
    rows["verdicts"] = [judge(case, alpha, margin) for case in cases]
    findings += hypotheses.matches_the_reference(study, at_best, alpha)
    findings += beats_the_baselines(connection, study, challengers, alpha)
    findings += hypotheses.cold_posteriors(at_best, alpha)
    # The trends pair the datasets, so they use only the replicates that all datasets have.
    shared = min(study.replicates_of(spec.label) for spec in study.data)
    findings += depth_trends([choice for choice in choices if choice.replicate < shared], alpha)
    findings += metric_artefacts(study, pd.DataFrame(rows["verdicts"]))
    pooled = pooled_claims(cases, alpha, margin) if study.is_synthetic else ()
    rules, trials, about_rules = fitted_rules(landscapes, alpha, margin)
    tables = [*(rows[table] for table in _ROW_TABLES), pooled, rules, trials, []]
    return [*map(pd.DataFrame, tables), findings_frame(findings + about_rules)]


def _after_race(
    connection: duckdb.DuckDBPyConnection, study: Sweep, alpha: float
) -> list[pd.DataFrame]:
    """Only what to build. Cells were left out for their results, so any verdict would be biased."""
    rows: dict[str, list[dict[str, Any]]] = {table: [] for table in TABLES}
    for cube in read_cubes(connection, study, CHOICE_METRICS):
        architectures = compare_architectures(cube, alpha, study.criteria.margin)
        rows["architectures"] += architectures.to_dict("records")
        rows["recommendations"] += recommend(cube, architectures, alpha)
        counts = study.replicate_counts(cube.spec.label, cube.variant)
        rows["race"] += [
            cube.labels | asdict(architecture) | {"replicates": count, "planned": len(cube.ok)}
            for architecture, count in zip(study.architectures, counts, strict=True)
            if cube.variant in study.grid_variants
        ]
    return [pd.DataFrame(rows[table]) for table in TABLES]


def _against_the_truth(cube: ScoreCube, best: dict[str, Any], alpha: float) -> Iterator[Finding]:
    """The hypotheses that need the true signal or noise."""
    spec = cube.spec
    if isinstance(spec, SyntheticSpec):
        if spec.order is not None:
            yield hypotheses.captures_the_order(cube, best, spec.order, alpha)
            yield from hypotheses.matches_the_oracle(cube, best, alpha)
        yield from hypotheses.recovers_the_noise(cube, best, noise_std(spec.snr_db), alpha)
