"""A whole fit in memory. `bdl fit` reaches the same model through the warehouse."""

import numpy as np

from bdl_assets.nets.engine import Engine
from bdl_assets.study.cells import Cell
from bdl_assets.study.table import draw
from bdl_assets.tables.table import Table
from bdl_assets.tabular.choice import cells_of, compare_candidates, loss
from bdl_assets.tabular.crossing import cross
from bdl_assets.tabular.design import search_study
from bdl_assets.tabular.model import Model
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets.work.runner import Runner
from bdl_assets.work.scoring import ScoreTask, score_batch


def fit_model(table: Table, seed: int, budget: float, runner: Runner) -> Model:
    study = search_study(table, "table", "", seed, {"file": "table"}, budget)
    datasets = {replicate: [draw(replicate)] for replicate in study.datasets}

    def score(cell: Cell, engine: Engine) -> dict[str, float]:
        variant, data, key = cell.variant, datasets[cell.replicate], np.array([cell.key], np.uint64)
        task = FitTask(
            variant.method, study.network(cell), variant.training, variant.config, data, key
        )
        fitted = fit_batch(task, engine)
        if fitted.statuses == ["diverged"]:
            return {}
        scores = score_batch(ScoreTask(variant.method, fitted.fit, data, (1,)), engine)
        return {
            split: loss(scores[split, "l1"], scores[split, "nll"]).item()
            for split in ("validation", "test")
        }

    scored = runner.map(score, ((cell.fit_id, cell) for cell in cells_of(study)))
    losses = {(fit_id, split): own[split] for fit_id, own in scored for split in own}
    return cross(study, compare_candidates(study, losses), runner).model
