"""The scores of one dataset, method and variant, as arrays over the grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.data.dataset import SCORED_SPLITS
from bdl_assets.study.definition import Study

_METRICS = ("l1", "l2", "bd", "recovered_order", "crps", "raw_epistemic_std", "raw_aleatoric_std")
_LEAST_ERROR = 1e-12  # keeps a logarithm finite

_SCORES = """
SELECT method, variant, list_position($metrics, metric) - 1 AS metric,
       list_position($splits, split) - 1 AS split, replicate,
       list_position($widths, width) - 1 AS width, list_position($depths, depth) - 1 AS depth,
       list_position($sizes, ensemble_size) - 1 AS size,
       coalesce(scores.value, constant.value,
                if(scores.metric = 'recovered_order', 0, 'nan'::DOUBLE)) AS value
FROM scores
LEFT JOIN (FROM baselines WHERE predictor = 'constant') AS constant
    USING (study, dataset, replicate, split, metric)
WHERE study = $study AND dataset = $dataset AND list_contains($metrics, scores.metric)
"""
_FITS = """
SELECT method, variant, replicate, list_position($widths, width) - 1 AS width,
       list_position($depths, depth) - 1 AS depth, status = 'ok' AS ok, parameters,
       coalesce(evidence, 'nan'::DOUBLE) AS evidence, coalesce(last_layer, 0) AS last_layer
FROM fits
LEFT JOIN (
    SELECT fit_id, max(value) FILTER (diagnostic = 'last_layer') AS last_layer,
           max(CASE diagnostic WHEN 'free_energy' THEN -value
               WHEN 'log_marginal_likelihood' THEN value END) AS evidence
    FROM diagnostics WHERE study = $study AND dataset = $dataset GROUP BY ALL
) USING (fit_id)
WHERE study = $study AND dataset = $dataset
"""


@dataclass(frozen=True)
class Cube:
    """NaN marks a missing cell. A diverged fit holds the constant predictor's scores."""

    labels: dict[str, str]  # dataset, method and variant
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    sizes: tuple[int, ...]
    values: Array  # [metric, split, replicate, width, depth, size]
    ok: Array  # [replicate, width, depth]: neither collapsed nor diverged
    parameters: Array  # [width, depth]
    evidence: Array  # [replicate, width, depth]: the log marginal likelihood, or a bound on it

    def scores(self, metric: str, split: str) -> Array:
        """[replicate, width, depth, size]"""
        return self.values[_METRICS.index(metric), SCORED_SPLITS.index(split)]

    def logs(self, metric: str, split: str) -> Array:
        return np.log(np.maximum(self.scores(metric, split), _LEAST_ERROR))

    def chosen_depths(self, metric: str) -> list[int | None]:
        """For each width, the position of the depth that validation rows choose, if any."""
        by_width = map(whole_rows, self.logs(metric, "validation")[..., -1].swapaxes(0, 1))
        return [int(rows.mean(axis=0).argmin()) if len(rows) else None for rows in by_width]

    def at(self, architecture: pd.Series) -> tuple[slice, int, int, int]:
        """An index of scores: every replicate of one architecture, at the largest size."""
        width, depth = architecture["width"], architecture["depth"]
        return slice(None), self.widths.index(width), self.depths.index(depth), -1

    @cached_property
    def replicates(self) -> Array:
        """Those in which every architecture that has any score at the largest size has one."""
        present = ~np.isnan(self.scores("l1", "validation")[..., -1])
        return np.flatnonzero((present == present.any(axis=0)).all(axis=(1, 2)) & present.any())


def whole_rows(values: Array) -> Array:
    """The replicates that have no missing value: comparisons are paired."""
    return values[~np.isnan(values).any(axis=tuple(range(1, values.ndim)))]


def read_cubes(connection: duckdb.DuckDBPyConnection, study: Study) -> Iterator[Cube]:
    axes = (study.widths, study.depths, study.ensemble_sizes)
    for spec in study.data:
        grid = (study.replicates_of(spec.label), *map(len, axes))
        where = {"study": study.name, "dataset": spec.label, "widths": axes[0], "depths": axes[1]}
        wanted = {"metrics": _METRICS, "splits": SCORED_SPLITS, "sizes": axes[2]}
        scores = connection.execute(_SCORES, where | wanted).df()
        fits = connection.execute(_FITS, where).df()
        all_scores, all_fits = (
            dict(iter(f.groupby(["method", "variant"]))) for f in (scores, fits)
        )
        for variant in study.variants:
            model = (variant.method, variant.name)
            own_scores, own_fits = all_scores.get(model, scores[:0]), all_fits.get(model, fits[:0])
            values = np.full((len(_METRICS), len(SCORED_SPLITS), *grid), np.nan)
            yield Cube(
                {"dataset": spec.label, "method": variant.method, "variant": variant.name},
                *axes,
                _fill(values, own_scores, "metric split replicate width depth size", "value"),
                _fill(np.zeros(grid[:3], bool), own_fits, "replicate width depth", "ok"),
                _fill(np.zeros(grid[1:3], np.int64), own_fits, "width depth", "parameters"),
                _fill(
                    np.full(grid[:3], np.nan), _alike(own_fits), "replicate width depth", "evidence"
                ),
            )


def _alike(fits: pd.DataFrame) -> pd.DataFrame:
    """A last layer's evidence leaves out the cost of its features, so it would always win."""
    return fits[fits["last_layer"] == fits["last_layer"].min()]


def _fill(array: Array, rows: pd.DataFrame, positions: str, column: str) -> Array:
    array[tuple(rows[positions.split()].to_numpy(np.int64).T)] = rows[column].to_numpy()
    return array
