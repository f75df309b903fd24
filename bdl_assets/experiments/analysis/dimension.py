"""The curse of dimensionality (Hartmann and Richter, Eq 8): the samples that an error needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.formatting import count
from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import against, allow_for_censoring, ratio
from bdl_assets.experiments.analysis.series import (
    TRAINING_POINTS,
    AxisScale,
    Panel,
    PlotAxis,
    Series,
)
from bdl_assets.reporting.finding import Finding

TARGET_ERROR = 0.05  # the squared error against a signal of variance 1
_SIGNAL_NAMES = {"waves": "Generic target", "ridge": "One intrinsic dimension"}
_ERROR = PlotAxis("Error against the signal", AxisScale.LOG)
_DIMENSIONS = PlotAxis("Dimensions")


class _TargetFunction(NamedTuple):
    signal: str
    dimensions: int

    def __str__(self) -> str:
        name = "a ridge" if self.signal == "ridge" else "a generic target"
        return f"{name} in {count(self.dimensions, 'dimension')}"


def samples_needed(sizes: Array, errors: Array) -> float:
    """The size at which the error falls below the target for good, interpolated as a power law.

    It is clipped to the sizes tried, so a value at either end is only a bound.
    """
    above = np.flatnonzero(errors > TARGET_ERROR)
    if not len(above):
        return float(sizes[0])
    if above[-1] == len(sizes) - 1:
        return float(sizes[-1])
    pair = [above[-1] + 1, above[-1]]  # in ascending order of error, as `interp` needs
    log_size = np.interp(np.log(TARGET_ERROR), np.log(errors[pair]), np.log(sizes[pair]))
    return float(np.exp(log_size))


def analyse(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("signal", "dimensions", "train_size"):
        sizes, dimensions = np.array(case.values("train_size")), case.values("dimensions")
        columns = {}
        for signal, name in _SIGNAL_NAMES.items():
            panel = Panel(case, "dimension", name.lower(), TRAINING_POINTS, _ERROR)
            for dimension in dimensions:
                cells = case.where(signal=signal, dimensions=dimension)
                errors = cells.table("test", "excess_risk", "train_size")
                yield panel.line(count(dimension, "dimension"), errors)
                columns[signal, dimension] = [samples_needed(sizes, e) for e in errors.to_numpy()]
            yield panel.reference("Target error", y=TARGET_ERROR)
        needed = pd.DataFrame(columns)  # [replicate, (signal, dimensions)]
        panel = Panel(case, "dimension", "to reach the target", _DIMENSIONS, TRAINING_POINTS)
        for signal, name in _SIGNAL_NAMES.items():
            yield panel.line(name, needed[signal])
        fewest, most = dimensions[0], dimensions[-1]
        for signal in _SIGNAL_NAMES:
            harder, easier = _TargetFunction(signal, most), _TargetFunction(signal, fewest)
            yield _needs_more_samples(case, "samples_grow_with_dimension", needed, harder, easier)
        harder, easier = _TargetFunction("waves", most), _TargetFunction("ridge", most)
        yield _needs_more_samples(case, "low_intrinsic_dimension_helps", needed, harder, easier)


def _needs_more_samples(
    case: Case, name: str, needed: pd.DataFrame, harder: _TargetFunction, easier: _TargetFunction
) -> Finding:
    more, fewer, sizes = needed[harder], needed[easier], case.values("train_size")
    effect = ratio(more, fewer, case.alpha)
    goal = f"a squared error of {TARGET_ERROR}"
    counts = np.concatenate([more, fewer])
    if (counts == sizes[-1]).all():
        statement = f"neither {harder} nor {easier} reaches {goal} with {sizes[-1]:,} points."
    elif (counts == sizes[0]).all():
        statement = f"both {harder} and {easier} reach {goal} with only {sizes[0]:,} points."
    else:
        statement = (
            f"for {goal}, {harder} needs {effect} times as many points as {easier}:"
            f" {against(more, fewer)}."
        )
    clipped = int(np.isin(counts, [sizes[0], sizes[-1]]).sum())
    if clipped and np.ptp(counts):
        statement += (
            f" In {clipped} of {len(counts)} counts the need lies beyond the sizes tried, and is"
            " taken at their end."
        )
    return allow_for_censoring(case.finding(name, effect, statement), censored=clipped > 0)
