"""An optimal ensemble size may be an artefact of reading a single run, or of the metric."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import in_words, percent
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.reporting.finding import Finding, Unit, unconverged_reason
from bdl_assets.stats.bounds import Estimate, Verdict
from bdl_assets.sweeps.analysis.cube import ScoreCube, complete_replicates
from bdl_assets.sweeps.analysis.verdicts import NO_ROOM
from bdl_assets.sweeps.study import Sweep


def ensemble_laws(cube: ScoreCube) -> Iterator[dict[str, Any]]:
    """The mean of m exchangeable draws has expected squared error A + V/m, which only falls."""
    if len(cube.sizes) < 3:
        return
    inverse_sizes = 1 / np.array(cube.sizes)
    for w, d in enumerate(cube.chosen_depths("l1")):
        if d is None or not len(l2 := complete_replicates(cube.scores("l2", "test")[:, w, d])):
            continue
        bd = complete_replicates(cube.scores("bd", "test")[:, w, d])
        mse = np.square(l2).mean(axis=0)  # [size]
        v, a = np.polyfit(inverse_sizes, mse, 1)
        unexplained = np.square(mse - a - v * inverse_sizes).mean()
        yield cube.labels | {
            "width": cube.widths[w],
            "depth": cube.depths[d],
            "a": a,
            "v": v,
            "r_squared": 1 - unexplained / mse.var() if np.ptp(mse) else None,
            "inner_minima_l2": _count_inner_minima(l2),
            "inner_minima_bd": _count_inner_minima(bd) if len(bd) else None,
            "replicates": len(l2),
        }


def _count_inner_minima(runs: Array) -> int:
    return int((runs[:, 1:-1].min(axis=1) < runs[:, [0, -1]].min(axis=1)).sum())


def metric_artefacts(study: Sweep, verdicts: pd.DataFrame) -> Iterator[Finding]:
    """Tests the metric wherever the study has the same noise both uncentred and centred.

    A network absorbs the noise's mean, and the paper's Eq 5 then prefers residuals that are too
    wide. An optimum is due to the metric if bd finds one under the uncentred noise, while l1 there
    and bd under the centred noise both refute one.
    """
    if not {("l1", "test"), ("bd", "test")} <= set(study.criteria.measures()):
        return
    if verdicts.empty:  # the study has no network
        return
    rows = verdicts.query("claim == 'optimal_ensemble_size' and split == 'test'")
    by_case = rows.set_index(["dataset", "metric", "method", "variant", "width"]).to_dict("index")
    for spec in study.data:
        if not isinstance(spec, SyntheticSpec) or spec.centre_noise:
            continue
        centred_spec = replace(spec, centre_noise=True)
        if centred_spec not in study.data:
            continue
        for variant, width in product(study.grid_variants, study.widths):
            case = (variant.method, variant.name, width)
            bd, l1 = by_case[spec.label, "bd", *case], by_case[spec.label, "l1", *case]
            centred = by_case[centred_spec.label, "bd", *case]
            if pd.isna(bd.get("effect")):
                continue
            # Where l1 is at its floor, no size predicts better, and this control asks no more.
            by_l1 = Verdict.NOT_SUPPORTED if l1.get("reason") == NO_ROOM else l1["verdict"]
            yield Finding(
                name="metric_fakes_an_optimal_size",
                statement=f"On {spec.label} at width {width}, an optimal ensemble size is"
                f" {in_words(bd['verdict'])} by bd (least at {bd['best']:.0f}, a gain of"
                f" {percent(bd['effect'])}), {in_words(l1['verdict'])} by l1, and"
                f" {in_words(centred['verdict'])} by bd with the noise centred.",
                estimate=_artefact_estimate(bd, controls={by_l1, centred["verdict"]}),
                unit=Unit.GAIN,
                dataset=spec.label,
                method=variant.method,
                variant=variant.name,
                width=width,
            ).unless_unconverged(
                unconverged_reason() in [each.get("reason") for each in (bd, centred)]
            )


def _artefact_estimate(bd: dict[str, Any], controls: set[Verdict]) -> Estimate:
    verdict = Verdict.of(
        supported=bd["verdict"] == Verdict.SUPPORTED and controls == {Verdict.NOT_SUPPORTED},
        refuted=bd["verdict"] == Verdict.NOT_SUPPORTED or Verdict.SUPPORTED in controls,
        replicates=bd["replicates"],
    )
    return Estimate(bd["effect"], bd["effect_low"], bd["effect_high"], bd["replicates"], verdict)
