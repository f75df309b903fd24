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


def train_candidates(study: ModelStudy, layout: Layout, runner: Runner) -> None:
    """Do the work of the assets `networks` and `ensembles`, for a caller without Dagster."""
    method, sizes = study.method, dict.fromkeys(study.architectures, study.ensemble_sizes)
    # These two do their work as they are iterated.
    deque(fit_architectures(study, method, study.architectures, layout, runner), maxlen=0)
    deque(score_ensembles(study, method, sizes, layout, runner), maxlen=0)


def fit_model(
    study: ModelStudy, layout: Layout, runner: Runner, advance: Advance = ignore_progress
) -> SearchResult:
    """Choose among the candidates that are scored, and train that one's ensemble on every fold.

    Every fit is stored under `layout`, and none that is there is trained again.
    """
    candidates = compare_candidates(study, layout)
    variant, architecture = chosen_candidate(study, candidates)
    cv = fit_cv_ensemble(study, variant, architecture, layout, runner, advance)
    return SearchResult(candidates, cv)
