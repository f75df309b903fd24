"""Choosing among the candidates of a search. Validation folds choose, and test folds report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Architecture
from bdl_assets.stats.bounds import ALPHA, Differences
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_scores
from bdl_assets.study.cells import Variant
from bdl_assets.tabular.definition import ModelStudy

TIE_MARGIN = 0.05  # tighter than a sweep's margin, since this one model is all that the user gets
_SPLITS = ("validation", "test")
_CHEAPEST_FIRST = ["parameters", "steps", "width", "depth", "variant"]


@np.errstate(over="ignore")  # an infinite loss rules its candidate out
def selection_loss(l1: Array, nll: Array) -> Array:
    """The loss by which candidates are compared. Its NLL scores how well the noise is learnt.

    NLL weighs little because a candidate is one network, which is overconfident in a way that the
    final ensemble is not.
    """
    return l1**0.8 * np.exp(0.2 * nll)


def ties_with_best(errors: Array, margin: float) -> tuple[Array, Array]:
    """Each candidate's relative excess over the best, and whether it is shown to be below `margin`.

    `errors` is [fold, candidate], and the test is paired over the folds.
    """
    logs = np.log(np.maximum(errors, 1e-300))
    excess = Differences.of(logs - logs[:, [logs.mean(axis=0).argmin()]])
    return np.expm1(excess.mean), (excess.upper(ALPHA) < np.log1p(margin)) | (excess.mean == 0)


def compare_candidates(study: ModelStudy, layout: Layout) -> pd.DataFrame:
    """The rows of `candidates`, the cheapest first, from the stored scores of the search."""
    scores = pd.DataFrame(_scores(study, layout))
    scores["loss"] = selection_loss(scores["l1"], scores["nll"])
    scores["loss"] = scores["loss"].replace(np.inf, np.nan)
    losses = scores.pivot(index=_CHEAPEST_FIRST, columns=["split", "replicate"], values="loss")
    losses = losses[losses["validation"].notna().all(axis=1)]
    if losses.empty:
        raise InputError("No candidate was scored on every fold: all diverged, or none is trained.")
    table = losses.index.to_frame(index=False)
    for split in _SPLITS:
        table[f"{split}_loss"] = np.exp(np.log(losses[split].clip(1e-300)).mean(axis=1)).to_numpy()
    table["excess"], table["tied"] = ties_with_best(losses["validation"].to_numpy().T, TIE_MARGIN)
    table["chosen"] = table.index == table["tied"].idxmax()
    return table


def chosen_candidate(study: ModelStudy, candidates: pd.DataFrame) -> tuple[Variant, Architecture]:
    [chosen] = candidates[candidates["chosen"]].itertuples()
    [variant] = (variant for variant in study.variants if variant.name == chosen.variant)
    return variant, Architecture(chosen.width, chosen.depth)


def _scores(study: ModelStudy, layout: Layout) -> Iterator[dict[str, Any]]:
    """A row for each fit and split, with each metric at the largest ensemble that has a value."""
    for architecture in study.architectures:
        stored = read_scores(layout, study.method, architecture.key)
        for cell in study.cells(study.method, architecture):
            keys = [(cell.fit_id, size) for size in reversed(study.ensemble_sizes)]
            by_size = [stored[key] for key in keys if key in stored]
            for split in _SPLITS:
                yield {
                    "parameters": study.network(cell).parameters,
                    "steps": cell.variant.training.steps,
                    "width": architecture.width,
                    "depth": architecture.depth,
                    "variant": cell.variant.name,
                    "replicate": cell.replicate.number,
                    "split": split,
                    "l1": _first_known([scores[split, "l1"] for scores in by_size]),
                    "nll": _first_known([scores[split, "nll"] for scores in by_size]),
                }


def _first_known(values: list[float]) -> float:
    return next((value for value in values if not np.isnan(value)), np.nan)
