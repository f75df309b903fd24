"""A posterior's bands after few and many points (Hartmann and Richter, Example 4.1)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.experiments.analysis.case import Case, Row
from bdl_assets.experiments.analysis.panel import Panel
from bdl_assets.stats.bounds import judged_excess


def _spreads(case: Case) -> pd.DataFrame:
    """The mean standard deviation along x: [replicate, points], from 0 if there is a prior."""
    spreads = case.rows.pivot_table("value", "replicate", ["metric", "train_size"])
    prior = {0: spreads["prior_std"].iloc[:, -1]} if "prior_std" in spreads else {}
    return pd.DataFrame(prior | dict(spreads["std"].items()))


def analyse(experiment: Case) -> Iterator[Row]:
    for case in experiment.cases("train_size", "method", "config"):
        models = {name: case.where(model=name) for name in case.cells["model"].unique()}
        hmc = next((own for own in models.values() if own.values("method") == ["hmc"]), None)
        for name, own in models.items():
            spreads = _spreads(own)
            few, many = own.values("train_size")[0], spreads.columns[-1]
            each = ", ".join(f"{mean:.3g} after {n:,}" for n, mean in spreads.mean().items())
            error = own.table("test", "excess_risk", "train_size")[many].mean()
            yield own.ratio(
                "bands_shrink_with_data",
                f"the bands of {name} are {{}} times as wide after {few:,} points as after"
                f" {many:,}."
                f" Their standard deviation is {each}. At the end, the mean's squared"
                f" error against the signal is {error:.2g}.",
                spreads[few],
                spreads[many],
            )
            for size in spreads.columns:
                panel = Panel(case, "bands", f"{size:,} points, {name}", "x", "y")
                fit = own.where(train_size=size or many)
                yield from panel.curve("Mean ± 2 sd of the draws", fit, "" if size else "prior_")
            if hmc and own.values("method") != ["hmc"]:
                yield from _against_hmc(own, name, spreads, _spreads(hmc))


def _against_hmc(case: Case, name: str, own: pd.DataFrame, hmc: pd.DataFrame) -> Iterator[Row]:
    for size in case.values("train_size"):
        logs = np.log(np.maximum(own[size] / hmc[size], 1e-12)).to_numpy()
        row = judged_excess(logs, either_way=True)
        row |= {key: value + 1 for key, value in row.items() if key.startswith("effect")}
        statement = f"after {size:,} points, the bands of {name} are {{}} times as wide as HMC's."
        yield case.where(train_size=size).finding("bands_match_hmc", statement, row, "{:.3g}")
