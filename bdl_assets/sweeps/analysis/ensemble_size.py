"""Two ways in which an optimal ensemble size can be an illusion: one run, and the metric."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import NOT_SUPPORTED, SUPPORTED, verdict_of
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.analysis.cube import Cube, whole_rows


def ensemble_laws(cube: Cube) -> Iterator[dict[str, Any]]:
    """The mean of m exchangeable draws has expected squared error A + V/m, which only falls."""
    if len(cube.sizes) < 3:
        return
    inverse = 1 / np.array(cube.sizes)
    for w, d in enumerate(cube.chosen_depths("l1")):
        if d is None or not len(l2 := whole_rows(cube.scores("l2", "test")[:, w, d])):
            continue
        curve, bd = np.square(l2).mean(axis=0), whole_rows(cube.scores("bd", "test")[:, w, d])
        v, a = np.polyfit(inverse, curve, 1)
        unexplained = np.square(curve - a - v * inverse).mean()
        yield cube.labels | {
            "width": cube.widths[w],
            "depth": cube.depths[d],
            "a": a,
            "v": v,
            "r_squared": 1 - unexplained / curve.var() if np.ptp(curve) else None,
            "inner_minima_l2": _inner_minima(l2),
            "inner_minima_bd": _inner_minima(bd) if len(bd) else None,
            "replicates": len(l2),
        }


def _inner_minima(runs: Array) -> int:
    return int((runs[:, 1:-1].min(axis=1) < runs[:, [0, -1]].min(axis=1)).sum())


def metric_artefacts(study: Study, verdicts: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Findings, wherever the study has uncentred noise beside its centred twin.

    A network absorbs the noise's mean, and Eq 5 then prefers residuals that are too wide. The
    optimum is the metric's doing if bd finds one there, while l1 there and bd on the twin do not.
    """
    rows = verdicts.query("claim == 'optimal_ensemble_size' and split == 'test'")
    by_case = rows.set_index(["dataset", "metric", "method", "variant", "width"]).to_dict("index")
    for spec in study.data:
        twin = replace(spec, centre_noise=True)
        if spec.centre_noise or twin not in study.data:
            continue
        for variant in study.variants:
            for width in study.widths:
                case = (variant.method, variant.name, width)
                bd, l1 = by_case[spec.label, "bd", *case], by_case[spec.label, "l1", *case]
                centred = by_case[twin.label, "bd", *case]
                if pd.isna(bd.get("effect")):
                    continue
                controls = {l1["verdict"], centred["verdict"]}
                shown = bd["verdict"] == SUPPORTED and controls == {NOT_SUPPORTED}
                refuted = bd["verdict"] == NOT_SUPPORTED or SUPPORTED in controls
                said = [row["verdict"].replace("_", " ") for row in (bd, l1, centred)]
                yield {
                    "finding": "metric_fakes_an_optimal_size",
                    "verdict": verdict_of(shown, refuted, bd["replicates"]),
                    **{
                        key: bd[key]
                        for key in ("effect", "effect_low", "effect_high", "replicates")
                    },
                    **dict(zip(("method", "variant", "width"), case, strict=True)),
                    "dataset": spec.label,
                    "statement": f"On {spec.label} at width {width}, an optimal ensemble size is"
                    f" {said[0]} by bd (least at {bd['best']:.0f}; inner gain {bd['effect']:.0%}),"
                    f" {said[1]} by l1, and {said[2]} by bd with the noise centred.",
                }
