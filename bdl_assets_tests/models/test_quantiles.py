import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from bdl_assets.models.predict.quantiles import (
    CRPS_LEVELS,
    KNOTS,
    LEVELS,
    Quantiles,
    Recalibration,
    crps,
    sample_quantiles,
)
from bdl_assets.models.rows import calibration_masses


def repeated(values, rows, floor=-np.inf):
    return Quantiles.of(np.tile(values, (rows, 1)), floor)


def test_a_logistic_distribution_is_held_exactly():
    y, truth = np.array([-80, -3, 2, 2.5, 11, 90.0]), stats.logistic(2, 3)
    found = repeated(2 + 3 * KNOTS, len(y))
    np.testing.assert_allclose(found.cdf(y), truth.cdf(y))
    np.testing.assert_allclose(found.log_density(y), truth.logpdf(y))
    np.testing.assert_allclose(found.interval(0.9)[:, 0], truth.interval(0.9))
    assert (found.mean[0], found.std[0]) == pytest.approx((2, truth.std()), rel=1e-4)


def test_a_skewed_distribution_has_its_known_moments_and_its_density_adds_up():
    truth = stats.gamma(2)
    found = Quantiles(truth.ppf(LEVELS)[None])
    assert (found.mean[0], found.std[0]) == pytest.approx((2, 2**0.5), rel=3e-3)
    y = np.linspace(0, 30, 20_000)
    density = np.exp(repeated(found.values[0], len(y)).log_density(y))
    assert integrate.trapezoid(density, y) == pytest.approx(1, abs=2e-3)
    assert integrate.trapezoid(density * y, y) == pytest.approx(found.mean[0], rel=2e-3)


def test_what_lies_below_the_floor_becomes_a_lump():
    y = np.array([-1, 0, 1, np.nan])
    found = repeated(KNOTS, len(y), floor=0)
    np.testing.assert_allclose(found.cdf(y)[:3], [0, 0.5, stats.logistic.cdf(1)])
    expected = [-np.inf, np.log(0.5), stats.logistic.logpdf(1), np.nan]
    np.testing.assert_allclose(found.log_density(y), expected)
    assert found.at(np.array([1e-12, 0.3]))[0].tolist() == [0, 0]
    levels = stats.logistic.cdf(repeated(KNOTS, 1000, floor=0).scores(np.zeros(1000)))
    assert stats.kstest(levels, stats.uniform(0, 0.5).cdf).statistic < 0.005


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 2**32), st.floats(1e-9, 1 - 1e-9), st.floats(0, 0.9))
def test_a_quantile_lies_where_the_probability_passes_its_level(seed, level, flat_share):
    rng = np.random.default_rng(seed)
    steps = rng.exponential(size=(5, len(KNOTS))) * (rng.random((5, len(KNOTS))) > flat_share)
    found = Quantiles(steps.cumsum(axis=1))
    [quantile] = found.at(np.array([level])).T
    assert (found.cdf_below(quantile) <= level + 1e-9).all()
    assert (found.cdf(quantile) >= level - 1e-9).all()


def test_an_average_keeps_a_shared_lump_exactly():
    parts = [Quantiles(np.minimum(scale * KNOTS, 0.1)[None]) for scale in (1, 2, 3)]
    average = Quantiles.average(parts, [0.1, 0.2, 0.7])
    assert average.values.max() == 0.1
    assert average.values[0, 0] == pytest.approx(2.6 * KNOTS[0])


def test_the_crps_is_that_of_scoringrules():
    import scoringrules  # slow to import

    y, quantiles = np.array([-1, 0.3, 4.0]), np.tile(stats.norm.ppf(CRPS_LEVELS), (3, 1))
    expected = scoringrules.crps_quantile(y, quantiles, CRPS_LEVELS)
    np.testing.assert_allclose(crps(quantiles, y), expected)


def test_the_i_th_of_n_values_is_the_quantile_at_i_over_n_plus_1():
    found = Quantiles(sample_quantiles(np.arange(99.0, 0, -1), np.ones(99))[None])
    np.testing.assert_allclose(found.at(np.array([0.05, 0.5, 0.9]))[0], [5, 50, 90], rtol=0.01)


def test_recalibration_recovers_skewed_errors_from_a_symmetric_guess():
    truth = stats.gamma(3, loc=-1)
    y = truth.rvs(20_000, random_state=0)
    raw = repeated(stats.norm.ppf(LEVELS), len(y))
    found = Recalibration.fit(raw.scores(y), np.ones(len(y)))(raw[[0]])
    levels = np.array([0.05, 0.25, 0.5, 0.9, 0.95])
    np.testing.assert_allclose(truth.cdf(found.at(levels)[0]), levels, atol=0.008)


def coverage(draw_scores, units, level):
    """The mean probability that a new score lies in the interval. `draw_scores` gives its law."""
    rng, raw, held = np.random.default_rng(0), Quantiles(KNOTS[None]), []
    masses = calibration_masses(np.ones(len(units)), units)
    for _ in range(600):
        scores, law = draw_scores(rng)
        held.append(np.diff(law.cdf(Recalibration.fit(scores, masses)(raw).interval(level)[:, 0])))
    return np.mean(held)


@pytest.mark.parametrize(("rows", "level"), [(19, 0.9), (14, 0.8), (39, 0.9), (200, 0.95)])
def test_intervals_hold_with_few_rows_and_heavy_tails(rows, level):
    law = stats.t(3)
    found = coverage(lambda rng: (rng.standard_t(3, rows), law), np.arange(rows), level)
    assert level - 0.005 < found < level + 0.025


def test_intervals_hold_for_a_new_group_only_if_groups_are_counted():
    groups, law = np.repeat(np.arange(9), [200] + [20] * 8), stats.norm(0, np.hypot(1, 0.5))

    def draw(rng):
        return rng.normal(size=9)[groups] + rng.normal(0, 0.5, len(groups)), law

    assert coverage(draw, np.arange(len(groups)), 0.9) < 0.83
    assert coverage(draw, groups, 0.9) > 0.9


def test_masses_add_up_to_the_effective_number_of_units():
    masses = calibration_masses(np.ones(4), np.array([7, 7, 7, 2]))
    np.testing.assert_allclose(masses, [1 / 3, 1 / 3, 1 / 3, 1])
    assert calibration_masses(np.array([1, 1, 4.0]), np.arange(3)).sum() == pytest.approx(36 / 18)


def test_one_far_value_pulls_the_mean_by_about_its_own_share():
    values = np.r_[stats.norm.ppf(np.linspace(0.002, 0.998, 399)), 4000]
    pull = Quantiles(sample_quantiles(values, np.ones(400))[None]).mean.item()
    assert pull == pytest.approx(values.mean(), rel=0.5)
