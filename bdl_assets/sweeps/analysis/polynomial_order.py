"""The paper's hypothesis that a network captures the polynomial's order."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bdl_assets.stats.bounds import share_interval, verdict_of
from bdl_assets.sweeps.analysis.cube import Cube


def captures_the_order(cube: Cube, best: pd.Series, order: int | None) -> Iterator[dict[str, Any]]:
    """Supported if the best architecture is shown to recover it exactly in most replicates."""
    if order is None:
        return
    found = cube.scores("recovered_order", "test")[cube.at(best)][cube.replicates]
    hits, n = int((found == order).sum()), len(found)
    low, high = share_interval(hits, n)
    yield cube.labels | {
        "finding": "captures_the_order",
        "verdict": verdict_of(low > 0.5, high < 0.5, n),
        "effect": hits / n,
        "effect_low": low,
        "effect_high": high,
        "replicates": n,
        "statement": f"On {cube.labels['dataset']}, the best architecture (width {best['width']},"
        f" depth {best['depth']}) recovers order {order} in {hits} of {n} replicates.",
    }
