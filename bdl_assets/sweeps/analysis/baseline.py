"""Whether a study's best network beats the methods that have no architecture."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import duckdb
import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.wording import model_name, number
from bdl_assets.stats.bounds import superiority_test
from bdl_assets.stats.optima import share_saved
from bdl_assets.sweeps.analysis.cube import SMALLEST_SCORE, ScoreCube, complete_replicates
from bdl_assets.sweeps.criteria import LOGARITHMIC, Criteria, measure_in_words
from bdl_assets.sweeps.study import Sweep

# A diverged fit counts as the constant predictor.
_SCORES = """
SELECT dataset, method, variant, replicate, coalesce(scores.value, constant.value) AS value
FROM scores LEFT JOIN (FROM baselines WHERE predictor = 'constant') AS constant
    USING (study, dataset, replicate, split, metric)
WHERE study = $study AND width IS NULL AND metric = $metric AND split = $split
    AND ensemble_size = $size
"""


@dataclass(frozen=True, kw_only=True)
class Challenger:
    """A model on one dataset, at the architecture that validation rows choose."""

    dataset: str
    name: str
    validation_l1: float
    losses: Array  # [replicate]: the logarithms of the leading measure
    overlap: float
    unconverged: bool

    @classmethod
    def of(cls, cube: ScoreCube, best: Mapping[str, Any], criteria: Criteria) -> Self:
        model = model_name(cube.variant.method, cube.variant.name)
        stuck = cube.unconverged_ood if criteria.splits[0] == "ood" else cube.unconverged
        return cls(
            dataset=cube.spec.label,
            name=f"{model} at width {best['width']} and depth {best['depth']}",
            validation_l1=best["validation_l1"],
            losses=cube.log_scores(*criteria.leading)[cube.index_of(best)].copy(),
            overlap=cube.spec.overlap,
            unconverged=bool(stuck[cube.index_of(best)[:-1]].any()),
        )


def beats_the_baselines(
    connection: duckdb.DuckDBPyConnection,
    study: Sweep,
    challengers: Sequence[Challenger],
    alpha: float,
) -> Iterator[Finding]:
    """Validation rows choose one network for each dataset, so each baseline has one test."""
    (metric, split), margin = study.criteria.leading, -np.log1p(-study.criteria.margin)
    where = {"study": study.name, "size": study.ensemble_sizes[-1]}
    scores = connection.execute(_SCORES, where | {"metric": metric, "split": split}).df()
    for (dataset, method, variant), rows in scores.groupby(["dataset", "method", "variant"]):
        if not (rivals := [each for each in challengers if each.dataset == dataset]):
            continue
        best = min(rivals, key=lambda each: (np.isnan(each.losses).sum(), each.validation_l1))
        values = rows.set_index("replicate")["value"].reindex(range(len(best.losses))).to_numpy()
        losses = values if metric in LOGARITHMIC else np.log(np.maximum(values, SMALLEST_SCORE))
        if not len(gains := complete_replicates(losses - best.losses)):
            continue
        logs, unit = superiority_test(gains, margin, alpha, best.overlap), Unit.DIFFERENCE
        estimate, gap = logs, f"{-logs.effect:+.3f} more {measure_in_words(metric, split)} than"
        if metric not in LOGARITHMIC:
            effect, low, high = map(share_saved, (logs.effect, logs.low, logs.high))
            estimate, unit = replace(logs, effect=effect, low=low, high=high), Unit.GAIN
            gap = f"{number(1 - effect, '.2f')} times the {measure_in_words(metric, split)} of"
        yield Finding(
            name="a_network_beats_the_baseline",
            statement=f"On {dataset}, the best network is {best.name}, and it has {gap}"
            f" {model_name(method, variant)}.",
            estimate=estimate,
            unit=unit,
            dataset=dataset,
            method=method,
            variant=variant,
        ).unless_unconverged(best.unconverged, ood=split == "ood")
