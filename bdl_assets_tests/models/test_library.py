"""The model library stands alone, and takes the cores that it is given."""

import subprocess
import sys
import threading
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from bdl_assets import BayesianRegressor
from bdl_assets.models import table as table_module
from bdl_assets.models.fit import search
from bdl_assets.models.fit.candidates import Search
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.tasks import NumberTask
from bdl_assets.nets import cores
from bdl_assets.tables.options import Reading, Roles

X = np.random.default_rng(0).uniform(0, 3, (40, 2))
PLATFORM = {"study", "store", "stats", "pipeline", "reporting", "tabular", "sweeps", "defs"}


def modules_loaded_by(code, folder):
    script = f"import sys, numpy as np, bdl_assets; x = np.eye(12); {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {name.removeprefix("bdl_assets.").partition(".")[0] for name in done.stdout.split()}


def test_a_fit_needs_no_platform_and_a_prediction_no_engine(tmp_path):
    fit = "bdl_assets.BayesianRegressor(budget=0.001).fit(x, np.arange(12) ** 2).save('m')"
    loaded = modules_loaded_by(fit, tmp_path)
    assert "numba" in loaded and not loaded & {*PLATFORM, "dagster", "duckdb"}
    use = "m = bdl_assets.load_model('m'); m.predict_table(x); m.explain(x)"
    loaded = modules_loaded_by(use, tmp_path)
    assert "models" in loaded and not loaded & {*PLATFORM, "dagster", "duckdb", "numba", "torch"}


def test_n_jobs_sets_the_threads_and_leaves_the_model_as_it_is(monkeypatch):
    threads, train = set(), search.train_recipe

    def recording(job, engine):
        threads.add(threading.current_thread())
        return train(job, engine)

    monkeypatch.setattr(search, "train_recipe", recording)
    one = BayesianRegressor(budget=0.01, n_jobs=1).fit(X, X[:, 0]).predict(X)
    assert len(threads) <= 3  # one each for the search, the final networks and the blocks
    threads.clear()
    three = BayesianRegressor(budget=0.01, n_jobs=3).fit(X, X[:, 0]).predict(X)
    assert len(threads) > 3
    np.testing.assert_array_equal(one, three)


def test_all_cores_are_those_within_the_limits_of_joblib_and_threadpoolctl(monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    with threadpool_limits(4):
        assert [cores.threads_for(n) for n in (None, 6, -1, -6)] == [1, 6, 4, 3]
        with joblib.parallel_config(n_jobs=2):
            assert [cores.threads_for(n) for n in (None, 6, -1)] == [2, 6, 2]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_wrong_n_jobs_is_named(n_jobs):
    with pytest.raises(ValueError, match="n_jobs is"):
        BayesianRegressor(n_jobs=n_jobs).fit(X, X[:, 0])


def test_a_new_kind_of_target_is_one_class(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class ShareTask(NumberTask):
        def bounded(self, prediction):
            return prediction.up_to(1.0)

    monkeypatch.setattr(table_module, "choose_task", lambda cells, roles: ShareTask)
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 0] / 3})
    rows = ModelRows.of(table_module.prepare(frame, Reading(), Roles("y")), seed=0)
    found = search.fit_model(Search.of_default_recipes(rows, 0, 0.01), search.LocalTrainer(1)).model
    new = found.read(pd.DataFrame({"x": [5.0]}), Reading())
    assert found.predict(new, 0.9)["upper"].item() == 1
