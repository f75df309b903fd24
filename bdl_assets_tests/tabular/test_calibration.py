import numpy as np
import pytest
from scipy import integrate, stats

from bdl_assets.core.errors import InputError
from bdl_assets.tabular.calibration import ConformalCalibration, Moments, conformal_quantile
from bdl_assets.tabular.selection import ties_with_best


def test_the_factors_and_the_tails_of_known_errors_are_recovered():
    rng = np.random.default_rng(0)
    moments = Moments(np.zeros(20_000), *rng.exponential(1, (2, 20_000)))
    errors = np.sqrt(3 * moments.epistemic + moments.aleatoric) * rng.standard_t(6, 20_000)
    found = ConformalCalibration.fit(moments, errors)
    # A Student-t with 6 degrees of freedom has a variance of 1.5.
    assert (found.epistemic_factor, found.aleatoric_factor) == pytest.approx((4.5, 1.5), rel=0.12)
    assert found.degrees_of_freedom == pytest.approx(6, rel=0.12)
    mass, _ = integrate.quad(lambda e: np.exp(found.log_density(e, 2.0)), -np.inf, np.inf)
    assert mass == pytest.approx(1)


def test_the_conformal_quantile_covers_even_with_few_rows():
    scores = np.random.default_rng(0).pareto(1, (4000, 15))
    inside = [row[0] <= conformal_quantile(np.sort(row[1:]), 0.8) for row in scores]
    assert np.mean(inside) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize(
    ("level", "message"), [(0.99, "needs 99.* on 98"), (90, "between"), (np.nan, "between")]
)
def test_a_level_that_cannot_be_kept_is_refused(level, message):
    with pytest.raises(InputError, match=message):
        conformal_quantile(np.arange(98.0), level)


def test_noise_alone_makes_no_tie():
    errors = np.array([[1, 1.02, 0.5, 1.2], [1, 1.03, 2.1, 1.2]] * 3) * np.arange(1, 7)[:, None]
    assert ties_with_best(errors, 0.05)[1].tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("level", "rank"), [(0.01, 1), (0.5, 10), (0.51, 11), (0.9, 18), (0.95, 19)]
)
def test_the_conformal_quantile_of_19_scores_has_the_known_rank(level, rank):
    assert conformal_quantile(np.arange(1.0, 20), level) == rank


def test_gaussian_errors_give_the_gaussian_std_quantile_and_density():
    errors = 2 * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    moments = Moments(np.zeros(20_000), np.full(20_000, 0.01), np.full(20_000, 0.09))
    found = ConformalCalibration.fit(moments, errors)
    std = np.hypot(*found.stds(moments))
    assert std == pytest.approx(2, rel=1e-3)
    assert conformal_quantile(found.scores, 0.9) == pytest.approx(1.645, abs=0.002)
    assert conformal_quantile(found.scores, 0.95) == pytest.approx(1.960, abs=0.002)
    assert found.log_density(errors, std).mean() == pytest.approx(-2.112, abs=0.002)  # −entropy


def test_the_moments_of_a_small_ensemble_are_those_worked_out_by_hand():
    first = Moments.of(np.array([[[1, np.log(2)]], [[3, np.log(4)]], [[8, np.log(9)]]]))
    assert np.ravel([first.mean, first.epistemic, first.aleatoric]) == pytest.approx([4, 13, 5])
    both = Moments.average([first, Moments(*np.array([[100.0], [1], [1]]))])
    assert np.ravel([both.mean, both.epistemic, both.aleatoric]) == pytest.approx([52, 7, 3])


@pytest.mark.parametrize("epistemic_share", [0, 0.3, 0.6, 0.9])
def test_intervals_for_the_average_of_simulated_folds_narrow_and_still_cover(epistemic_share):
    # Half of each fold's epistemic error is common to all folds, so averaging cannot remove it.
    rng, rows = np.random.default_rng(0), 20_000
    errors = (rng.normal(size=rows) + rng.normal(size=(10, rows))) * np.sqrt(epistemic_share / 2)
    y = rng.normal(size=rows) * np.sqrt(1 - epistemic_share)
    variances = np.full(rows, epistemic_share), np.full(rows, 1 - epistemic_share)
    folds = [Moments(mean, *variances) for mean in errors]
    single, average = ConformalCalibration.fit(folds[0], y), Moments.average(folds)
    before, after = (
        conformal_quantile(calibration.scores, 0.9) * np.hypot(*calibration.stds(average))
        for calibration in (single, single.for_fold_average(folds[0]))
    )
    coverage_before, coverage_after = (np.mean(abs(y - average.mean) <= h) for h in (before, after))
    if epistemic_share:
        assert 0.9 <= coverage_after < coverage_before - 0.005
    else:
        assert coverage_after == coverage_before == pytest.approx(0.9, abs=0.001)
