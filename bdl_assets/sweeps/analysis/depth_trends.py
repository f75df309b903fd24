"""How the best depth moves with width, order, SNR and noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.data.spec import DataSpec
from bdl_assets.stats.bounds import ALPHA, MARGIN, Differences, verdict_of
from bdl_assets.sweeps.analysis.cube import Cube

_FACTORS = {"width": "width", "order": "order", "snr_db": "SNR", "noise": "noise"}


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
            "others": (
                spec.signal,
                spec.fingerprint or "",
                spec.centre_noise,
                *spec.sizes.values(),
            ),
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
            if factor == "order":
                table = table.drop(columns=0, errors="ignore")  # not a polynomial
            for subject, names, pairs in _contrasts(factor, table):
                if len(pairs):
                    finding = _finding(names, pairs.groupby("replicate").mean().to_numpy())
                    yield finding | {
                        "finding": f"depth_moves_with_{subject}",
                        "method": method,
                        "variant": variant,
                    }


def _contrasts(factor: str, table: pd.DataFrame) -> Iterator[tuple[str, list[str], pd.DataFrame]]:
    """The table has a row for each case and a column for each level of the factor."""
    if factor == "noise":
        base = "gaussian" if "gaussian" in table else table.columns[0]
        for noise in table.columns.drop(base):
            names = [f"under {base} noise", f"under {noise} noise"]
            yield f"{noise}_noise", names, table[[base, noise]].dropna()
    elif len(table.columns) > 1:
        table = table[table.count(axis=1) > 1]
        ends = pd.concat([table.bfill(axis=1).iloc[:, 0], table.ffill(axis=1).iloc[:, -1]], axis=1)
        name = _FACTORS[factor]
        yield name.lower(), [f"at the lowest {name}", "at the highest"], ends


def _finding(names: list[str], pairs: Array) -> dict[str, Any]:
    """From log depths, [replicate, side]."""
    shift = Differences.of(pairs[:, 1] - pairs[:, 0])
    low, high = float(shift.lower(ALPHA / 2)), float(shift.upper(ALPHA / 2))
    if low == high == 0:  # no choice moved, so the shift is anything below a step of the grid
        low = high = np.nan
    small = max(-low, high) < np.log1p(MARGIN)
    depths = np.exp(pairs.mean(axis=0))
    return {
        "verdict": verdict_of((low > 0 or high < 0) and not small, small, shift.n),
        "effect": np.expm1(shift.mean),
        "effect_low": np.expm1(low),
        "effect_high": np.expm1(high),
        "replicates": shift.n,
        "statement": f"The best depth is {depths[0]:.1f} {names[0]} and {depths[1]:.1f} {names[1]}"
        " (geometric means).",
    }
