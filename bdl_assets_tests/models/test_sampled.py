"""The recipe whose networks are draws from the posterior."""

import numpy as np
import pytest

from bdl_assets import BayesianClassifier, BayesianRegressor, load_model
from bdl_assets.models.fit import recipes


@pytest.fixture(autouse=True)
def _only_a_small_sampled_recipe(monkeypatch):
    small = recipes.SAMPLED | {"width": 8, "depth": 2, "steps": 300, "members": 16}
    for name, value in {
        "RECIPES": {task: {} for task in recipes.RECIPES},
        "SAMPLED": small,
    }.items():
        monkeypatch.setattr(recipes, name, value)


def test_it_learns_the_signal_and_the_noise_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (1200, 2))
    signal = np.sin(2 * x[:, 0]) + x[:, 1]
    y = signal + rng.normal(0, 0.1, len(x))
    model = BayesianRegressor(budget=3).fit(
        x[:200], y[:200], sample_weight=rng.uniform(1, 1.2, 200)
    )
    rows = model.predict_table(x[200:])
    assert np.abs(rows["mean"] - signal[200:]).mean() < 0.04
    assert rows["std"].median() == pytest.approx(0.11, rel=0.2)
    assert 0.85 < np.mean((rows["lower"] < y[200:]) & (y[200:] < rows["upper"])) < 0.95
    model.save(tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict(x), model.predict(x))


def test_it_learns_the_probabilities_of_classes():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (300, 2))
    truth = 1 / (1 + np.exp(-2 * x[:, 0]))
    model = BayesianClassifier(budget=3).fit(x, rng.random(300) < truth)
    assert np.abs(model.predict_proba(x)[:, 1] - truth).mean() < 0.06
