import numpy as np
import pytest
from scipy import integrate

from bdl_assets.core.errors import InputError
from bdl_assets.tabular.calibration import Calibration, Moments, reach
from bdl_assets.tabular.choice import tied


def test_the_factors_and_the_tails_of_known_errors_are_recovered():
    rng = np.random.default_rng(0)
    moments = Moments(np.zeros(20_000), *rng.exponential(1, (2, 20_000)))
    errors = np.sqrt(3 * moments.spread + moments.noise) * rng.standard_t(6, 20_000)
    found = Calibration.learn(moments, errors)
    assert (found.spread, found.noise, found.tails) == pytest.approx((4.5, 1.5, 6), rel=0.12)
    mass, _ = integrate.quad(lambda e: np.exp(found.log_density(e, 2.0)), -np.inf, np.inf)
    assert mass == pytest.approx(1)


def test_the_conformal_quantile_covers_even_with_few_rows():
    scores = np.random.default_rng(0).pareto(1, (4000, 15))
    inside = [row[0] <= reach(np.sort(row[1:]), 0.8) for row in scores]
    assert np.mean(inside) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize(
    ("level", "said"), [(0.99, "needs 99.* on 98"), (90, "between"), (np.nan, "between")]
)
def test_a_level_that_cannot_be_kept_is_refused(level, said):
    with pytest.raises(InputError, match=said):
        reach(np.arange(98.0), level)


def test_noise_alone_makes_no_tie():
    errors = np.array([[1, 1.02, 0.5, 1.2], [1, 1.03, 2.1, 1.2]] * 3) * np.arange(1, 7)[:, None]
    assert tied(errors, 0.05)[1].tolist() == [True, True, False, False]


@pytest.mark.parametrize(("spread", "left"), [(0, 1), (1, 0.95), (1e9, 0.9)])
def test_averaging_folds_narrows_intervals_only_by_what_the_model_is_unsure_of(spread, left):
    moments, single = (
        Moments(*np.array([[0.0], [spread], [1]])),
        Calibration(1, 1, 5, 1, np.ones(9)),
    )
    before, after = (np.hypot(*c.stds(moments)) for c in (single, single.averaged(moments)))
    assert after / before == pytest.approx(left)
