"""The paper's hypothesis that a network's uncertainty captures the noise, in two readings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.stats.bounds import judged_excess
from bdl_assets.sweeps.analysis.cube import Cube, whole_rows

_READINGS = {
    "spread_is_the_noise": ("raw_epistemic_std", "spread of the draws"),
    "noise_is_recovered": ("raw_aleatoric_std", "method's estimate of the noise"),
}


def recovers_the_noise(cube: Cube, best: pd.Series, true_std: float) -> Iterator[dict[str, Any]]:
    for finding, (metric, what) in _READINGS.items():
        if metric == "raw_epistemic_std" and cube.sizes[-1] == 1:
            continue
        if len(logs := whole_rows(cube.logs(metric, "test")[cube.at(best)])):
            row: dict[str, Any] = (
                judged_excess(logs - np.log(true_std), either_way=True) | cube.labels
            )
            yield row | {
                "finding": finding,
                "statement": f"On {row['dataset']} at width {best['width']} and depth"
                f" {best['depth']}, the {what} is {1 + row['effect']:.2f} times the true noise.",
            }
