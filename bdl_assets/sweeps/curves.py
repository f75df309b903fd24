"""Traces the predictions of a few fits along x, for the figures that draw them over their data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.data.dataset import OOD_REACH, Split
from bdl_assets.nets.architecture import Architecture
from bdl_assets.nets.engine import Engine
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import fit_from_store
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.fits import stored_fits
from bdl_assets.sweeps.study import Sweep
from bdl_assets.work.predicting import calibrated_ensembles

_VERSION = 1
_X = np.linspace(-OOD_REACH, OOD_REACH, 221)

_CHOSEN = """
WITH candidates AS (
    SELECT dataset, method, variant, width, depth, fit_id, max(ensemble_size) AS ensemble_size,
           arg_max(value, ensemble_size) AS l1
    FROM scores
    WHERE study = $study AND replicate = 0 AND split = 'validation' AND metric = 'l1'
      AND value IS NOT NULL
    GROUP BY ALL
), roles AS (
    SELECT arg_min(fit_id, (l1, fit_id)) AS best,
           arg_min(fit_id, (width, depth)) AS smallest,
           arg_min(fit_id, (width, -depth)) AS deepest
    FROM candidates GROUP BY dataset, method, variant
)
SELECT method, width, depth, fit_id, role, ensemble_size
FROM (UNPIVOT roles ON best, smallest, deepest INTO NAME role VALUE fit_id)
JOIN candidates USING (fit_id)
ORDER BY ALL
"""


def trace_curves(context: StageContext[Sweep], results: Results) -> None:
    derived = results.derived("curves", _VERSION, "curves")
    if derived.is_stored():
        return
    frames = []
    if context.study.is_synthetic and len(chosen := results.query(_CHOSEN)):
        frames = list(_trace(results, chosen, context.runner.engine))
    derived.write(pd.concat(frames) if frames else pd.DataFrame())


def _trace(results: Results, chosen: pd.DataFrame, engine: Engine) -> Iterator[pd.DataFrame]:
    study, layout = results.study, results.layout
    no_targets = np.zeros((1, len(_X)))
    grid = {"grid": Split(x=_X[None, :, None], y=no_targets, signal=no_targets)}
    for (method, width, depth), rows in chosen.groupby(["method", "width", "depth"]):
        architecture = Architecture(int(width), int(depth))
        cells = {cell.fit_id: cell for cell in study.cells(method, architecture)}
        stored = stored_fits(layout, method, architecture.key)
        for fit_id, role, size in rows[["fit_id", "role", "ensemble_size"]].to_numpy():
            cell = cells[fit_id]
            if study.network(cell).inputs != 1:
                continue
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
                    "x": _X,
                    "mean": curve.ensemble.mean[0],
                    "raw_std": np.sqrt(curve.ensemble.spread[0]),
                    "epistemic_std": np.sqrt(curve.epistemic[0]),
                    "aleatoric_std": np.sqrt(curve.aleatoric[0]),
                }
            )
