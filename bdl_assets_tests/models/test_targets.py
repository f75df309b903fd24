"""Far rows, means, counts and exposures, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bdl_assets import BayesianClassifier, BayesianRegressor, load_model
from bdl_assets.models.predict.quantiles import LEVELS, Rounded
from bdl_assets.models.predict.rates import Scatter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(x, y, budget=0.3, **options):
    return BayesianRegressor(budget=budget, **options).fit(x, y)


def test_frauds_with_far_amounts_are_learnt():
    rng = np.random.default_rng(0)
    amounts = np.r_[rng.normal(1e4, 500, 10), rng.lognormal(4, 0.7, 1200)][:, None]
    model = BayesianClassifier(budget=0.3).fit(amounts, np.arange(1210) < 10)
    fraud, usual = model.predict_proba([[1e4], [300]])[:, 1]
    assert fraud > 0.8 and usual < 0.05


def test_four_far_rows_of_one_category_are_learnt_and_do_not_blur_the_rest():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"plan": ["large"] * 4 + ["free", "pro"] * 198, "x": rng.normal(size=400)})
    y = np.r_[rng.normal(5000, 100, 4), 100 + 2 * x["x"][4:] + rng.normal(size=396)]
    large, pro = (
        fit(x, y).predict_table(pd.DataFrame({"plan": ["large", "pro"], "x": 1})).itertuples()
    )
    assert large.mean == pytest.approx(5000, rel=0.15) and pro.mean == pytest.approx(102, abs=2)


@pytest.mark.parametrize("case", ["losses", "claims"])
def test_the_means_add_up_to_the_total_where_a_few_rows_decide_it(case):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1300, 2))
    y = {
        "losses": np.where(np.arange(1300) < 13, rng.normal(2e4, 1e3, 1300), 100 + 10 * x[:, 0]),
        "claims": rng.lognormal(7, 1, 1300) * (rng.random(1300) < 0.03),
    }[case]
    assert fit(x, y).predict(rng.normal(size=(2000, 2))).mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_target_that_only_happens_to_be_positive_can_be_predicted_below_zero():
    rng = np.random.default_rng(0)
    air = rng.normal(24, 3, (200, 1))
    assert fit(air, air[:, 0] - 10 + rng.normal(size=200), 0.1).predict([[2.0]]).item() < -2


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(-5, 1e6), st.floats(0.1, 20))
def test_a_rounded_distribution_has_the_probabilities_and_moments_of_its_whole_values(mean, std):
    law, values = stats.norm(mean, std), np.round(mean) + np.arange(-130, 131)
    exact = law.cdf(values + 0.5) - law.cdf(values - 0.5)
    found = Rounded(np.tile(law.ppf(LEVELS), (len(values), 1)))
    np.testing.assert_allclose(np.exp(found.log_density(values)), exact, atol=2e-3)
    np.testing.assert_allclose(found.cdf(values + 0.9), exact.cumsum(), atol=2e-3)
    assert found.mean[0] == pytest.approx(exact @ values, abs=0.01 * max(std, 1))
    variance = exact @ np.square(values - exact @ values)
    assert found.std[0] ** 2 == pytest.approx(variance, rel=0.02, abs=0.01)


def test_a_count_has_whole_draws_and_quantiles_and_true_probabilities():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2000, 1))
    model, probes = fit(x, rng.poisson(np.exp(x[:, 0] - 0.5))), np.array([[-0.5], [0.5]])
    law, draws = stats.poisson(np.exp(probes - 0.5)), model.sample(probes, 50_000, 0)
    assert not (draws % 1).any() and draws.min() == 0
    assert not (model.predict_interval(x) % 1).any()
    np.testing.assert_allclose(model.predict_cdf(probes, [0, 1, 2]), law.cdf([0, 1, 2]), atol=0.05)
    np.testing.assert_allclose(model.predict(probes), draws.mean(axis=1), rtol=0.03)


@pytest.mark.parametrize("whole", [True, False])
def test_the_scatter_about_known_means_is_recovered(whole):
    rng = np.random.default_rng(0)
    means = rng.uniform(0.2, 5, 3000)
    y = rng.poisson(means * rng.gamma(2, 0.5, 3000)) if whole else rng.gamma(rng.poisson(means))
    found = Scatter.fit(2 * means, y.astype(float), np.ones(3000))(2 * means)
    np.testing.assert_allclose(found.mean, means, rtol=0.04)
    truth = np.sqrt(means + means**2 / 2 if whole else 2 * means)
    np.testing.assert_allclose(
        found.std, truth, rtol=0.1 if whole else 0.2
    )  # a gamma is only near it
    assert found.cdf(np.zeros(3000)).mean() == pytest.approx((y == 0).mean(), abs=0.02)


POLICIES = pd.DataFrame(
    np.random.default_rng(0).uniform(0, 2, (1300, 2)), columns=["risk", "years"]
)
CLAIMS = np.random.default_rng(1).poisson(POLICIES["years"] * np.exp(POLICIES["risk"]))


def test_the_mean_is_the_true_rate_times_the_exposure_also_once_it_is_saved(tmp_path):
    fit(POLICIES, CLAIMS, exposure="Years").save(tmp_path)
    model, new = load_model(tmp_path), pd.DataFrame({"risk": 1, "years": [0, 1, 5, 20]})
    table = model.predict_table(new)
    assert model.exposure == "years" and table["mean"][1] == pytest.approx(np.e, rel=0.08)
    np.testing.assert_allclose(table["mean"], table["mean"][1] * new["years"])
    assert table.loc[0, "upper"] == 0 and not table["extrapolating"].any()
    np.testing.assert_allclose(model.explain(new).sum(axis=1), table["mean"], atol=1e-9)
    assert model.evaluate(POLICIES, CLAIMS)["coverage_90"] > 0.88


@pytest.mark.parametrize(
    ("years", "claims", "message"),
    [
        (-1, 0, "'years' is -1 in row 1"),
        (np.nan, 0, "'years' is missing in row 1"),
        (0, 2, "above 0 with no exposure in row 1"),
        (1, -2, "is negative in row 1"),
    ],
)
def test_a_wrong_exposure_names_its_row(years, claims, message):
    x = POLICIES.assign(years=np.r_[years, POLICIES["years"][1:]])
    with pytest.raises(ValueError, match=message):
        fit(x, np.r_[claims, CLAIMS[1:]], exposure="years")
