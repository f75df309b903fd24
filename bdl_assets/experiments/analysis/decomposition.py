"""Approximation, estimation and optimisation error (Hartmann and Richter, Eq 7).

With L the expected loss, they are L(f*) − L(f_B), L(f̂) − L(f*) and L(f) − L(f̂), and add up to the
excess risk of f. No one can find a network's exact minima, so trained fits stand for them:

f   the first way of training that the experiment lists
f̂   of all the ways, the fit with the least training risk
f*  of all the ways and sample sizes, the fit with the least validation excess risk
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.experiments.analysis.case import Case, Row
from bdl_assets.experiments.analysis.panel import Panel
from bdl_assets.stats.bounds import MARGIN

_WAYS = ("steps", "learning_rate", "initialisation", "optimiser", "schedule", "batch_size")
_Y = "Error in units of the Bayes risk"


class Terms(NamedTuple):
    """Each [..., sample size], without the largest size."""

    approximation: Array
    estimation: Array
    optimisation: Array


def decompose(train_risk: Array, validation_excess: Array, test_excess: Array) -> Terms:
    """From [..., sample size, way of training]."""

    def least(chooser: Array, values: Array) -> Array:
        return np.take_along_axis(values, chooser.argmin(axis=-1)[..., None], -1)[..., 0]

    pooled = (*test_excess.shape[:-2], 1, -1)
    best = least(validation_excess.reshape(pooled), test_excess.reshape(pooled))
    minimiser = least(train_risk, test_excess)[..., :-1]
    approximation = np.broadcast_to(best, minimiser.shape)
    return Terms(approximation, minimiser - best, test_excess[..., :-1, 0] - minimiser)


def analyse(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("width", "train_size", *_WAYS):
        widths, sizes = case.values("width"), case.values("train_size")
        shape = (-1, len(widths), len(sizes), len(case.values("variant_number")))
        risks = (
            case.table(*name, "width", "train_size", "variant_number").to_numpy().reshape(shape)
            for name in (("train", "risk"), ("validation", "excess_risk"), ("test", "excess_risk"))
        )
        terms = decompose(*(risk / case.cells["bayes_risk"].iloc[0] for risk in risks))
        yield from _findings(case, terms, widths, sizes[:-1])
        yield from _panels(case, terms, widths, sizes[:-1])


def _findings(case: Case, terms: Terms, widths: list[int], sizes: list[int]) -> Iterator[Row]:
    approximation, estimation = terms.approximation[..., 0], terms.estimation[:, -1]
    yield case.difference(
        "approximation_error_falls_with_capacity",
        f"from width {widths[0]} to {widths[-1]}, approximation error falls by {{}} Bayes risks,"
        f" to {approximation[:, -1].mean():.3f}.",
        approximation[:, 0] - approximation[:, -1],
        MARGIN,
    )
    yield case.difference(
        "estimation_error_falls_with_samples",
        f"from {sizes[0]:,} to {sizes[-1]:,} points at width {widths[-1]}, estimation error falls"
        f" by {{}} Bayes risks, to {estimation[:, -1].mean():.3f}.",
        estimation[:, 0] - estimation[:, -1],
        MARGIN,
    )
    for end in (0, -1):
        yield case.difference(
            "optimisation_adds_error",
            f"with {sizes[end]:,} points, and on average over the widths, the first way of training"
            " adds {} Bayes risks to the error of the fit with the least training risk.",
            terms.optimisation[..., end].mean(axis=1),
            MARGIN,
        )


def _panels(case: Case, terms: Terms, widths: list[int], sizes: list[int]) -> Iterator[Row]:
    for axis, (x_name, xs, title, others) in enumerate(
        [("Width", widths, "{:,} points", sizes), ("Training points", sizes, "width {}", widths)]
    ):
        for i in sorted({0, len(others) // 2, len(others) - 1}):
            panel = Panel(case, "decomposition", title.format(others[i]), x_name, _Y)
            for name, term in terms._asdict().items():
                table = pd.DataFrame(term.take(i, axis=2 - axis), columns=xs)
                yield from panel.line(name.capitalize(), table)
