"""Choosing among the candidates of a search. Validation folds choose, and test folds report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.stats.bounds import ALPHA, Differences
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study

TIE = 0.05  # tighter than a study's margin: this one model is all that the user gets


@np.errstate(over="ignore")  # an infinite loss rules its candidate out
def loss(l1: Array, nll: Array) -> Array:
    """NLL sees how well the noise is learnt. It weighs little because a candidate is one network,
    which is too sure of itself in a way that the final ensemble is not."""
    return l1**0.8 * np.exp(0.2 * nll)


def tied(errors: Array, margin: float) -> tuple[Array, Array]:
    """Of [fold, candidate]: the excess over the best, and whether it is shown to be that small."""
    logs = np.log(np.maximum(errors, 1e-300))
    excess = Differences.of(logs - logs[:, [logs.mean(axis=0).argmin()]])
    return np.expm1(excess.mean), (excess.upper(ALPHA) < np.log1p(margin)) | (excess.mean == 0)


def cells_of(study: Study) -> Iterator[Cell]:
    for method in study.methods:
        for shape in reversed(study.architectures):
            yield from study.cells(method, shape)


def compare_candidates(study: Study, losses: dict[tuple[str, str], float]) -> pd.DataFrame:
    """Rows of `candidates`, the cheapest first, from the loss of each (fit_id, split)."""
    scores = pd.DataFrame(
        {
            "parameters": study.network(cell).parameters,
            "steps": cell.variant.training.steps,
            "width": cell.architecture.width,
            "depth": cell.architecture.depth,
            "variant": cell.variant.name,
            "replicate": cell.replicate.number,
            **{split: losses.get((cell.fit_id, split), np.nan) for split in ("validation", "test")},
        }
        for cell in cells_of(study)
    )
    keys = ["parameters", "steps", "width", "depth", "variant"]
    wide = scores.pivot(index=keys, columns="replicate").astype(float).replace(np.inf, np.nan)
    wide = wide[wide["validation"].notna().all(axis=1)]
    if wide.empty:
        raise InputError("No candidate was scored on every fold: all diverged, or none is trained.")
    table = wide.index.to_frame(index=False)
    table["validation_loss"], table["test_loss"] = (
        np.exp(np.log(wide[split].clip(1e-300)).mean(axis=1)).to_numpy()
        for split in ("validation", "test")
    )
    table["excess"], table["tied"] = tied(wide["validation"].to_numpy().T, TIE)
    table["chosen"] = table.index == table["tied"].idxmax()
    return table
