"""From a table's study to its model. `bdl fit` and `BayesianRegressor.fit` both run this."""

from collections import deque
from typing import NamedTuple

import pandas as pd

from bdl_assets.pipeline.batches import Advance, ignore_progress
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.cross_validation import CVResult, fit_cv_ensemble
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.selection import chosen_candidate, compare_candidates
from bdl_assets.work.runner import Runner


class SearchResult(NamedTuple):
    candidates: pd.DataFrame  # the rows of the table `candidates`
    cv: CVResult


def fit_model(
    study: ModelStudy, layout: Layout, runner: Runner, advance: Advance = ignore_progress
) -> SearchResult:
    """Train and score the candidates, choose one, and train its ensemble on every fold.

    Every fit and score is stored under `layout`, and none that is there is computed again.
    """
    method, sizes = study.method, dict.fromkeys(study.architectures, study.ensemble_sizes)
    # These two do their work as they are iterated.
    deque(fit_architectures(study, method, study.architectures, layout, runner, advance), maxlen=0)
    deque(score_ensembles(study, method, sizes, layout, runner, advance), maxlen=0)
    candidates = compare_candidates(study, layout)
    variant, architecture = chosen_candidate(study, candidates)
    cv = fit_cv_ensemble(study, variant, architecture, layout, runner, advance)
    return SearchResult(candidates, cv)
