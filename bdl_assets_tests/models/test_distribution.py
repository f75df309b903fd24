"""The estimator's predictive distribution, on tables whose true one is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

from bdl_assets import BayesianRegressor
from bdl_assets.models.predict.quantiles import CRPS_LEVELS, crps


def fit(x, y, budget=0.3, **options):
    return BayesianRegressor(budget=budget).fit(x, y, **options)


def spending(rng, rows):
    """Returns inputs, amounts of which many are 0, the chance of a 0, and the true means."""
    x = rng.uniform(-1, 1, (rows, 2))
    zero, scale = 0.4 + 0.2 * x[:, 0], 100 * np.exp(x[:, 1])
    y = (rng.random(rows) > zero) * scale * rng.lognormal(0, 1, rows)
    return x, y, zero, (1 - zero) * scale * np.exp(0.5)


@pytest.fixture(scope="module")
def spender():
    x, y, _, _ = spending(np.random.default_rng(0), 2000)
    return fit(x, y), y


def test_spending_has_its_true_mean_a_lump_at_zero_and_no_negative_bound(spender):
    (model, y), (x, _, zero, means) = spender, spending(np.random.default_rng(1), 3000)
    assert model.predict(x).mean() == pytest.approx(means.mean(), abs=2 * y.std() / len(y) ** 0.5)
    assert np.abs(model.predict_cdf(x, 0)[:, 0] - zero).mean() < 0.07
    assert model.predict_interval(x, 0.99).min() == model.sample(x, 100, 0).min() == 0
    assert not model.predict_cdf(x, [-1e-9]).any()


def test_every_answer_describes_the_same_distribution(spender):
    model, x = spender[0], np.array([[-0.5, 0.2]])
    table, [draws] = model.predict_table(x), model.sample(x, 1_000_000, random_state=0)
    assert (draws.mean(), draws.std()) == pytest.approx(table.loc[0, ["mean", "std"]], rel=0.03)
    [quantiles] = model.predict_quantiles(x, [0.05, 0.6, 0.95])
    assert quantiles[[0, 2]] == pytest.approx(table.loc[0, ["lower", "upper"]].tolist())
    assert model.predict_cdf(x, quantiles[1:])[0] == pytest.approx([0.6, 0.95])
    y = np.linspace(*quantiles[1:], 2000)
    density = np.exp(
        model.predict_table(pd.DataFrame({"c1": -0.5, "c2": 0.2, "y": y}))["log_density"]
    )
    assert integrate.trapezoid(density, y) == pytest.approx(0.35, abs=0.002)
    np.testing.assert_array_equal(model.sample(x, 5, 3), model.sample(x, 5, 3))


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("predict_quantiles", [0.5, 95], "level is 95"),
        ("predict_quantiles", [[0.5]], "one list"),
        ("predict_cdf", "ten", "must be numbers"),
        ("predict_cdf", [np.nan], "NaN"),
        ("sample", 0, "at least 1"),
        ("predict_interval", 90, "between 0 and 1"),
        ("predict_interval", 0.9999, "needs 9,999.* on 2,000"),
    ],
)
def test_a_wrong_question_names_its_cause(spender, method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(spender[0], method)(np.zeros((1, 2)), argument)


def test_two_modes_are_found_with_little_between_them():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.2, 0.8, (1500, 1))
    y = np.where(rng.random(1500) < x[:, 0], 3, -3) + rng.normal(0, 0.3, 1500)
    low, high = fit(x, y).predict_cdf([[0.3], [0.7]], [-1.5, 1.5]).T
    assert (high - low).max() < 0.1 and low == pytest.approx([0.7, 0.3], abs=0.1)


def test_a_trend_runs_past_the_largest_target_and_its_interval_widens():
    x = np.linspace(0, 10, 200)[:, None]
    y = 5 + 2 * x[:, 0] + np.random.default_rng(0).normal(0, 0.3, 200)
    inside, beyond = fit(x, y).predict_table([[5.0], [12.0]]).itertuples()
    assert y.max() + 2 < beyond.mean and beyond.lower < 29 < beyond.upper
    assert inside.std < 0.5 < beyond.epistemic_std


def test_a_falling_trend_stays_at_its_floor_and_a_share_under_its_ceiling():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 200)[:, None]
    means = fit(x, 2 * x[:, 0] + rng.uniform(0, 1, 200), 0.1).predict([[2.0], [0], [-9]])
    assert (np.diff(means) < 0).all() and means[-1] >= 0
    draws = fit(x, 1.0 * (10 * rng.random(200) < x[:, 0]), 0.1).sample([[5.0], [20]], 1000, 0)
    assert (draws.min(), draws.max()) == (0, 1)


@pytest.mark.filterwarnings("ignore:.*far from")
def test_one_wild_cell_changes_the_other_rows_crps_by_under_five_percent():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 0.5, (2600, 3))
    y = 10 + np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(0, 0.5, 2600)
    wild_x, wild_y = x[:600].copy(), y[:600].copy()
    wild_x[7, 0], wild_y[7] = 99999, 1000 * y[7]
    clean, *wild = (
        crps(fit(*table).predict_quantiles(x[600:], CRPS_LEVELS), y[600:]).mean()
        for table in ((x[:600], y[:600]), (wild_x, y[:600]), (x[:600], wild_y))
    )
    assert wild == pytest.approx([clean, clean], rel=0.05)


def test_weights_decide_the_mean_and_the_interval():
    rng = np.random.default_rng(0)
    x, heavy = rng.uniform(-1, 1, (600, 1)), np.arange(600) % 2 == 0
    y = np.where(heavy, x[:, 0] + rng.normal(0, 0.1, 600), rng.normal(3, 2, 600) - x[:, 0])
    table = fit(x, y, sample_weight=np.where(heavy, 1, 1e-3)).predict_table([[-0.5], [0.5]])
    assert table["mean"].tolist() == pytest.approx([-0.5, 0.5], abs=0.06)
    assert (table["upper"] - table["lower"]).tolist() == pytest.approx([0.33, 0.33], rel=0.25)


def test_four_groups_support_no_level_above_four_fifths():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1))
    model = fit(x, x[:, 0] + rng.normal(size=200), budget=0.01, groups=np.arange(200) % 4)
    assert model.predict_interval(x, 0.8).shape == (200, 2) and len(model.predict(x)) == 200
    with pytest.raises(ValueError, match=r"Too few groups.*needs 9.* on 4\. Ask for at most 0\.8"):
        model.predict_interval(x, 0.9)
    with pytest.warns(UserWarning, match="0.99 is extrapolated.*only 4 groups") as caught:
        model.predict_quantiles(x, [0.5, 0.99])
    assert caught[0].filename == __file__
