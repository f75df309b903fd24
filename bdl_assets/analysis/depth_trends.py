"""How the best depth moves with width, order, SNR and noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.analysis.bounds import ALPHA, MARGIN, Differences, verdict_of
from bdl_assets.analysis.cube import Cube
from bdl_assets.data.spec import DataSpec

_FACTORS = {"width": "width {:g}", "order": "order {:g}", "snr_db": "{:g} dB", "noise": "{} noise"}


def best_depths(cube: Cube, spec: DataSpec) -> Iterator[dict[str, Any]]:
    """Each replicate's own choice on validation rows, so that replicates stay independent."""
    if len(cube.depths) < 2:
        return
    errors = cube.scores("l1", "validation")[..., -1]  # [replicate, width, depth]
    usable = ~np.isnan(errors).any(axis=-1) & cube.ok.any(axis=-1)
    for replicate, w in zip(*np.nonzero(usable), strict=True):
        yield {
            "method": cube.labels["method"],
            "variant": cube.labels["variant"],
            "others": (spec.signal, spec.centre_noise, *spec.sizes.values()),
            "order": spec.order or 0,
            "snr_db": spec.snr_db,
            "noise": spec.noise,
            "width": cube.widths[w],
            "replicate": replicate,
            "log_depth": np.log(cube.depths[errors[replicate, w].argmin()]),
        }


def depth_trends(choices: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Findings: a factor's last level against its first, and each noise against the Gaussian.

    Only cases that differ in nothing else are compared.
    """
    if choices.empty:
        return
    for (method, variant), rows in choices.groupby(["method", "variant"]):
        for factor in _FACTORS:
            rest = ["replicate", "others", *(name for name in _FACTORS if name != factor)]
            table = rows.pivot(index=rest, columns=factor, values="log_depth")
            levels = sorted(level for level in table if factor != "order" or level)
            if factor == "noise":
                levels.sort(key=lambda noise: noise != "gaussian")
            for level in levels[1:] if factor == "noise" else levels[1:][-1:]:
                pairs = table[[levels[0], level]].dropna().groupby("replicate").mean()
                if len(pairs):
                    yield {"method": method, "variant": variant} | _finding(factor, pairs)


def _finding(factor: str, pairs: pd.DataFrame) -> dict[str, Any]:
    shift = Differences.of(np.diff(pairs.to_numpy())[:, 0])
    low, high = float(shift.lower(ALPHA / 2)), float(shift.upper(ALPHA / 2))
    small = max(-low, high) < np.log1p(MARGIN)
    depths, names = np.exp(pairs.mean().to_numpy()), [_FACTORS[factor].format(c) for c in pairs]
    subject = f"{pairs.columns[1]}_noise" if factor == "noise" else factor.removesuffix("_db")
    return {
        "finding": f"depth_moves_with_{subject}",
        "verdict": verdict_of((low > 0 or high < 0) and not small, small, shift.n),
        "effect": np.expm1(shift.mean),
        "effect_low": np.expm1(low),
        "effect_high": np.expm1(high),
        "replicates": shift.n,
        "statement": f"The best depth is {depths[0]:.1f} at {names[0]} and {depths[1]:.1f} at"
        f" {names[1]} (geometric means).",
    }
