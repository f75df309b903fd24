"""The scores of one dataset, method and variant, as arrays over the grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import SCORED_SPLITS
from bdl_assets.data.spec import DataSpec
from bdl_assets.reporting.figure import literal
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.reader import UNCONVERGED
from bdl_assets.stats.bounds import Estimate
from bdl_assets.study.cells import Variant
from bdl_assets.sweeps.criteria import LOGARITHMIC
from bdl_assets.sweeps.study import Sweep

METRICS = (
    "l1",
    "l2",
    "bd",
    "recovered_order",
    "crps",
    "nll",
    "raw_epistemic_std",
    "raw_aleatoric_std",
    "signal_l1",
    "mixture_nll",
)
SMALLEST_SCORE = 1e-12  # keeps a logarithm finite

# Both queries give the positions on the grid's axes in place of their values.
_SCORES = """
SELECT {model} AS model, {metric} AS metric, {split} AS split, replicate,
       list_position($widths, width) - 1 AS width, list_position($depths, depth) - 1 AS depth,
       list_position($sizes, ensemble_size) - 1 AS size, value
FROM scores
WHERE study = $study AND dataset = $dataset AND scores.metric IN ({metrics})
"""
_BASELINES = """
SELECT predictor, list_position($metrics, metric) - 1 AS metric,
       list_position($splits, split) - 1 AS split, replicate, value
FROM baselines
WHERE study = $study AND dataset = $dataset AND list_contains($metrics, baselines.metric)
"""
_FITS = f"""
SELECT method, variant, replicate, list_position($widths, width) - 1 AS width,
       list_position($depths, depth) - 1 AS depth, status = 'ok' AS ok, parameters,
       coalesce(log_evidence, 'nan'::DOUBLE) AS log_evidence, coalesce(last_layer, 0) AS last_layer,
       {UNCONVERGED}
FROM fits
LEFT JOIN (
    SELECT fit_id, max(value) FILTER (diagnostic = 'last_layer') AS last_layer,
           max(sign * value) AS log_evidence
    FROM diagnostics
    LEFT JOIN (
        SELECT unnest($evidence::STRUCT(method VARCHAR, diagnostic VARCHAR, sign INT)[],
                      recursive := true)
    ) USING (method, diagnostic)
    WHERE study = $study AND dataset = $dataset GROUP BY ALL
) USING (fit_id)
WHERE study = $study AND dataset = $dataset
"""


@dataclass(frozen=True, kw_only=True)
class ScoreCube:
    """NaN marks a missing cell. A diverged fit holds the constant predictor's scores."""

    spec: DataSpec
    variant: Variant
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    sizes: tuple[int, ...]  # of the ensembles
    values: Array  # [metric, split, replicate, width, depth, size]
    ok: Array  # [replicate, width, depth]: neither collapsed nor diverged
    unconverged: Array  # [replicate, width, depth]
    unconverged_ood: Array  # the same, in or out of distribution
    parameters: Array  # [width, depth]
    log_evidence: Array  # [replicate, width, depth]: the log marginal likelihood, or a bound on it
    metrics: tuple[str, ...] = METRICS
    # By predictor, [metric, split, replicate].
    baselines: Mapping[str, Array] = field(default_factory=dict)
    # After a race, `values` has only the finalists. This is the others' log validation L1 at the
    # largest size, [replicate, architecture].
    stopped: Array | None = None

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that name it in the warehouse."""
        variant = self.variant
        return {"dataset": self.spec.label, "method": variant.method, "variant": variant.name}

    def finding(self, name: str, statement: str, estimate: Estimate, unit: Unit) -> Finding:
        """A finding about its dataset, method and variant."""
        return Finding(name, statement, estimate, unit, **self.labels)

    def scores(self, metric: str, split: str) -> Array:
        """[replicate, width, depth, size]"""
        return self.values[self.metrics.index(metric), SCORED_SPLITS.index(split)]

    def log_scores(self, metric: str, split: str) -> Array:
        return _log(metric, self.scores(metric, split))

    def log_baseline(self, predictor: str, metric: str, split: str) -> Array:
        """[replicate]. It is NaN where the data has no such predictor."""
        if predictor not in self.baselines:
            return np.full(len(self.ok), np.nan)
        position = self.metrics.index(metric), SCORED_SPLITS.index(split)
        return _log(metric, self.baselines[predictor][position])

    def log_floor(self, metric: str, split: str) -> Array:
        """[replicate]: what a perfect model scores. It is NaN where that is unknown, or 0."""
        if metric.startswith("bd"):
            return np.full(len(self.ok), np.nan)
        predictor = "shifted_signal" if "shifted_signal" in self.baselines else "signal"
        return self.log_baseline(predictor, metric, split)

    def chosen_depths(self, metric: str) -> list[int | None]:
        """For each width, the position of the depth that validation rows choose, if any."""
        errors = self.log_scores(metric, "validation")[..., -1]  # [replicate, width, depth]
        by_width = map(complete_replicates, errors.swapaxes(0, 1))
        return [int(rows.mean(axis=0).argmin()) if len(rows) else None for rows in by_width]

    def index_of(self, architecture: Mapping[str, Any]) -> tuple[slice, int, int, int]:
        """The index into `scores` of every replicate of one architecture, at the largest size."""
        width, depth = architecture["width"], architecture["depth"]
        return slice(None), self.widths.index(width), self.depths.index(depth), -1

    def has_unconverged(self, architecture: Mapping[str, Any]) -> bool:
        return bool(self.unconverged[self.index_of(architecture)[:-1]].any())

    @cached_property
    def comparable_replicates(self) -> Array:
        """The replicates in which every architecture that is scored at all is scored."""
        scored = ~np.isnan(self.scores("l1", "validation")[..., -1])
        return np.flatnonzero((scored == scored.any(axis=0)).all(axis=(1, 2)) & scored.any())


def _log(metric: str, scores: Array) -> Array:
    return scores if metric in LOGARITHMIC else np.log(np.maximum(scores, SMALLEST_SCORE))


def complete_replicates(values: Array) -> Array:
    """Drops each replicate (the first axis) that lacks a value, since comparisons are paired."""
    return values[~np.isnan(values).any(axis=tuple(range(1, values.ndim)))]


def read_cubes(
    connection: duckdb.DuckDBPyConnection, study: Sweep, metrics: tuple[str, ...] | None = None
) -> Iterator[ScoreCube]:
    """By default, with every metric that the analysis needs."""
    reported = {variant.method: variant.capabilities.evidence for variant in study.variants}
    evidence = [
        {"method": method, "diagnostic": source.diagnostic, "sign": source.sign}
        for method, source in reported.items()
        if source
    ]
    metrics = metrics or tuple(dict.fromkeys(METRICS + study.criteria.metrics))
    wanted = {"metrics": metrics, "splits": SCORED_SPLITS}
    grid = {"study": study.name, "widths": study.widths, "depths": study.depths}
    models = [f"{variant.method} {variant.name}" for variant in study.variants]
    scores_sql = _SCORES.format(
        model=_position("method || ' ' || variant", models) if len(models) > 1 else 0,
        metric=_position("scores.metric", metrics),
        split=_position("scores.split", SCORED_SPLITS),
        metrics=", ".join(map(literal, metrics)),
    )
    for spec in study.data:
        where = grid | {"dataset": spec.label}
        scores = connection.execute(scores_sql, where | {"sizes": study.ensemble_sizes}).df()
        fits = connection.execute(_FITS, where | {"evidence": evidence}).df()
        rows = connection.execute(_BASELINES, wanted | {"study": study.name, "dataset": spec.label})
        shape = (len(metrics), len(SCORED_SPLITS), study.replicates_of(spec.label))
        baselines = {
            predictor: _fill(np.full(shape, np.nan), own, ["metric", "split", "replicate"], "value")
            for predictor, own in rows.df().groupby("predictor")
        }
        constant = baselines.get("constant", np.full(shape, np.nan)).copy()
        constant[np.array(metrics) == "recovered_order"] = 0
        of_constant = constant[scores["metric"], scores["split"], scores["replicate"]]
        scores["value"] = np.where(scores["value"].isna(), of_constant, scores["value"])
        scores_by_model = dict(iter(scores.groupby("model")))
        fits_by_model = dict(iter(fits.groupby(["method", "variant"])))
        for number, variant in enumerate(study.variants):
            if not variant.has_architecture:
                continue
            cube = _cube(
                study,
                spec,
                variant,
                scores=scores_by_model.get(number, scores[:0]),
                fits=fits_by_model.get((variant.method, variant.name), fits[:0]),
                metrics=metrics,
                baselines=baselines,
            )
            yield _after_race(cube, study) if study.stopped else _on_shared_replicates(cube)


def _on_shared_replicates(cube: ScoreCube) -> ScoreCube:
    """Leaves out the replicates by which some architectures are ahead of the others.

    An earlier race, or a backfill, may have chosen those architectures for their results.
    """
    if not len(shared := cube.comparable_replicates) or shared[-1] + 1 == len(cube.ok):
        return cube
    is_ahead = np.arange(len(cube.ok))[:, None, None, None] > shared[-1]
    return replace(cube, values=np.where(is_ahead, np.nan, cube.values))


def _after_race(cube: ScoreCube, study: Sweep) -> ScoreCube:
    counts = study.replicate_counts(cube.spec.label, cube.variant)
    was_run = np.arange(len(cube.ok))[:, None, None] < np.reshape(counts, cube.parameters.shape)
    stopped = ~was_run[-1]
    errors = np.where(was_run, cube.log_scores("l1", "validation")[..., -1], np.nan)[:, stopped]
    return replace(cube, values=np.where(stopped[..., None], np.nan, cube.values), stopped=errors)


def _position(text: str, among: Sequence[str]) -> str:
    """SQL for it. A cast to an enumeration looks a text up much faster than `list_position`."""
    return f"enum_code(({text})::ENUM({', '.join(map(literal, among))}))"


def _cube(
    study: Sweep,
    spec: DataSpec,
    variant: Variant,
    *,
    scores: pd.DataFrame,
    fits: pd.DataFrame,
    metrics: tuple[str, ...],
    baselines: dict[str, Array],
) -> ScoreCube:
    fit_axes = ["replicate", "width", "depth"]
    shape = (study.replicates_of(spec.label), len(study.widths), len(study.depths))
    values = np.full((len(metrics), len(SCORED_SPLITS), *shape, len(study.ensemble_sizes)), np.nan)
    # A last layer's evidence leaves out the cost of its features, so it would beat any full one.
    comparable = fits[fits["last_layer"] == fits["last_layer"].min()]
    return ScoreCube(
        spec=spec,
        variant=variant,
        widths=study.widths,
        depths=study.depths,
        sizes=study.ensemble_sizes,
        values=_fill(values, scores, ["metric", "split", *fit_axes, "size"], "value"),
        ok=_fill(np.zeros(shape, bool), fits, fit_axes, "ok"),
        unconverged=_fill(np.zeros(shape, bool), fits, fit_axes, "unconverged"),
        unconverged_ood=_fill(np.zeros(shape, bool), fits, fit_axes, "unconverged_ood"),
        parameters=_fill(np.zeros(shape[1:], np.int64), fits, ["width", "depth"], "parameters"),
        log_evidence=_fill(np.full(shape, np.nan), comparable, fit_axes, "log_evidence"),
        metrics=metrics,
        baselines=baselines,
    )


def _fill(array: Array, rows: pd.DataFrame, axes: list[str], column: str) -> Array:
    array[tuple(rows[axes].to_numpy(np.int64).T)] = rows[column].to_numpy()
    return array
