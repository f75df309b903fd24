"""A posterior's bands after few and many points (Hartmann and Richter, Example 4.1)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.effects import TINY, Effect, ratio
from bdl_assets.experiments.analysis.series import INPUT, OUTPUT, Panel, Series
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.stats.bounds import equivalence_test


def analyse(experiment: Case) -> Iterator[Finding | Series]:
    for case in experiment.cases("train_size", "method", "config"):
        models = case.models()
        references = [model for model in models if model.variant.is_reference]
        for model in models:
            yield _bands_shrink(model)
            yield from _series(model)
            if references and not model.variant.is_reference:
                yield from _against_reference(model, references[0])


def _mean_std(model: Case) -> pd.DataFrame:
    """The draws' standard deviation, averaged along x, as [replicate, training points].

    If the method has a prior, its column is that of 0 points.
    """
    means = model.measurements.pivot_table("value", "replicate", ["metric", "train_size"])
    prior = {0: means["prior_std"].iloc[:, -1]} if "prior_std" in means else {}
    return pd.DataFrame(prior | dict(means["std"].items()))


def _bands_shrink(model: Case) -> Finding:
    std, sizes = _mean_std(model), model.values("train_size")
    few, many = sizes[0], sizes[-1]
    effect = ratio(std[few], std[many], model.alpha)
    by_size = ", ".join(f"{mean:.3g} after {size:,}" for size, mean in std.mean().items())
    error = model.table("test", "excess_risk", "train_size")[many].mean()
    return model.finding(
        "bands_shrink_with_data",
        effect,
        f"the bands of {model.model_name} are {effect} times as wide after {few:,} points as after"
        f" {many:,}. Their mean standard deviation is {by_size}. At the end, the mean's squared"
        f" error against the signal is {error:.2g}.",
    )


def _series(model: Case) -> Iterator[Series]:
    sizes = _mean_std(model).columns
    for size in sizes:
        panel = Panel(model, "bands", f"{size:,} points, {model.model_name}", INPUT, OUTPUT)
        cell = model.where(train_size=size or sizes[-1])  # the largest sample's fit gives the prior
        yield from panel.curves("Mean ± 2 sd of the draws", cell, prior=size == 0)


def _against_reference(model: Case, reference: Case) -> Iterator[Finding]:
    std, reference_std = _mean_std(model), _mean_std(reference)
    for size in model.values("train_size"):
        log_ratios = np.log(np.maximum(std[size] / reference_std[size], TINY)).to_numpy()
        effect = Effect(equivalence_test(log_ratios, model.alpha).shifted(1), Unit.RATIO)
        yield model.where(train_size=size).finding(
            "bands_match_hmc",
            effect,
            f"after {size:,} points, the bands of {model.model_name} are {effect} times as wide as"
            f" those of {reference.variant.method}.",
            reference.where(train_size=size),
        )
