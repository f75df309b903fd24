"""Traces the predictions of a few fits along x, for the figures that draw them over their data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.data.dataset import Split
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.nets.architecture import Architecture
from bdl_assets.nets.engine import Engine
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import fit_from_store
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.store.fits import stored_fits
from bdl_assets.sweeps.analysis.cube import read_cubes
from bdl_assets.sweeps.analysis.recommendations import (
    CHOICE_METRICS,
    compare_architectures,
    recommend,
)
from bdl_assets.sweeps.study import Sweep
from bdl_assets.work.predicting import calibrated_ensembles

_VERSION = 4

_ARCHITECTURE = ["dataset", "method", "variant", "width", "depth"]
_SCORED = """
SELECT dataset, method, variant, coalesce(width, 0) AS width, coalesce(depth, 0) AS depth, fit_id,
  max(ensemble_size) AS ensemble_size
FROM scores
WHERE study = $study AND replicate = 0 AND split = 'validation' AND metric = 'l1'
  AND value IS NOT NULL
GROUP BY ALL ORDER BY ALL
"""


def trace_curves(context: StageContext[Sweep], results: Results) -> None:
    derived = results.derived("curves", _VERSION, "curves")
    if derived.is_stored():
        return
    frames = []
    if context.study.is_synthetic and len(chosen := _roles(context.study, results)):
        frames = list(_trace(results, chosen, context.runner.engine))
    derived.write(pd.concat(frames) if frames else pd.DataFrame())


def _roles(study: Sweep, results: Results) -> pd.DataFrame:
    """The first replicate's fits to trace, each with its role and its ensemble size."""
    scored, model = results.query(_SCORED), _ARCHITECTURE[:3]
    baselines, scored = scored[scored["width"] == 0], scored[scored["width"] > 0]
    deepest_first = scored.sort_values(["width", "depth"], ascending=[True, False])
    recommended = pd.DataFrame(
        _recommended(study, results), columns=[*_ARCHITECTURE, "ensemble_size", "role"]
    )
    return pd.concat(
        [
            recommended.merge(scored[[*_ARCHITECTURE, "fit_id"]], on=_ARCHITECTURE),
            scored.drop_duplicates(model).assign(role="smallest"),
            deepest_first.drop_duplicates(model).assign(role="deepest"),
            baselines.assign(role="best"),
        ]
    )


def _recommended(study: Sweep, results: Results) -> Iterator[dict[str, Any]]:
    """The choices that `recommendations` will hold, since the next stage has yet to fill it."""
    alpha = alpha_per_look(len(study.looks))
    for cube in read_cubes(results.connection, study, CHOICE_METRICS):
        rows = recommend(cube, compare_architectures(cube, alpha, study.criteria.margin), alpha)
        if by_rule := {row["rule"]: row for row in rows}:
            yield by_rule["best"] | {"role": "best"}
            yield by_rule.get("smallest_ensemble", by_rule["cheapest_tied"]) | {"role": "cheapest"}


def _trace(results: Results, chosen: pd.DataFrame, engine: Engine) -> Iterator[pd.DataFrame]:
    study, layout = results.study, results.layout
    for (method, width, depth), rows in chosen.groupby(["method", "width", "depth"]):
        architecture = Architecture(int(width), int(depth))
        cells = {cell.fit_id: cell for cell in study.cells(method, architecture)}
        stored = stored_fits(layout, method, architecture.key)
        for fit_id, role, size in rows[["fit_id", "role", "ensemble_size"]].to_numpy():
            cell = cells[fit_id]
            if study.network(cell).inputs != 1:
                continue
            spec = cell.replicate.spec
            assert isinstance(spec, SyntheticSpec)
            x, no_targets = spec.curve, np.zeros((1, len(spec.curve)))
            grid = {"grid": Split(x=x[None, :, None], y=no_targets, signal=no_targets)}
            fit, datasets = (
                fit_from_store(study, [cell], stored),
                [dataset_of(layout, cell.replicate)],
            )
            [predictions] = calibrated_ensembles(method, fit, datasets, grid, [size], engine)
            curve = predictions["grid"]
            yield pd.DataFrame(
                {
                    "fit_id": fit_id,
                    "role": role,
                    "ensemble_size": size,
                    "x": x,
                    "mean": curve.ensemble.mean[0],
                    "raw_std": np.sqrt(curve.ensemble.spread[0]),
                    "epistemic_std": np.sqrt(curve.epistemic[0]),
                    "aleatoric_std": np.sqrt(curve.aleatoric[0]),
                }
            )
