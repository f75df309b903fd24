"""The curse of dimensionality (Hartmann and Richter, Eq 8): the samples that an error needs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.experiments.analysis.case import Case, Row, unless_bounded
from bdl_assets.experiments.analysis.panel import Panel

TARGET = 0.05  # squared error against a signal of variance 1
_NAMES = {"waves": "Generic target", "ridge": "One intrinsic dimension"}


def samples_needed(sizes: Array, errors: Array) -> float:
    """Where the error falls below the target for good, as a power law between two sizes.

    It is kept within the sizes, so a value at either end is only a bound.
    """
    above = np.flatnonzero(errors > TARGET)
    if not len(above) or above[-1] == len(sizes) - 1:
        return float(sizes[-1] if len(above) else sizes[0])
    pair = [above[-1] + 1, above[-1]]
    return float(np.exp(np.interp(np.log(TARGET), np.log(errors[pair]), np.log(sizes[pair]))))


def analyse(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("signal", "dimensions", "train_size"):
        needed, capped = {}, {}
        for signal, name in _NAMES.items():
            errors = case.where(signal=signal).table(
                "test", "excess_risk", "dimensions", "train_size"
            )
            panel = Panel(
                case, "dimension", name.lower(), "Training points", "Error against the signal"
            )
            for d in errors.columns.unique(0):
                own, sizes = errors[d], errors[d].columns.to_numpy()
                yield from panel.line(f"{d} dimension{'s' * (d > 1)}", own)
                needed[signal, d] = [samples_needed(sizes, row) for row in own.to_numpy()]
                capped[signal, d] = np.isin(needed[signal, d], sizes[[0, -1]]).sum()
            yield from panel.reference("Target error", y=TARGET)
        table = pd.DataFrame(needed)
        panel = Panel(case, "dimension", "to reach the target", "Dimensions", "Training points")
        for signal, name in _NAMES.items():
            yield from panel.line(name, table[signal])
        low, high = table["waves"].columns[[0, -1]]
        for finding, one, other in (
            ("samples_grow_with_dimension", ("waves", high), ("waves", low)),
            ("samples_grow_with_dimension", ("ridge", high), ("ridge", low)),
            ("low_intrinsic_dimension_helps", ("waves", high), ("ridge", high)),
        ):
            bounds = capped[one] + capped[other]
            row = case.ratio(
                finding,
                f"for a squared error of {TARGET}, {_target(*one)} needs {{}} times as many points"
                f" as {_target(*other)}: {table[one].median():,.0f} against"
                f" {table[other].median():,.0f} in the median."
                + f" {bounds} counts lie beyond the sizes tried, and are taken at their end."
                * bool(bounds),
                table[one],
                table[other],
            )
            yield unless_bounded(row, bounds)


def _target(signal: str, dimensions: int) -> str:
    name = "a ridge" if signal == "ridge" else "a generic target"
    return f"{name} in {dimensions} dimension{'s' * (dimensions > 1)}"
