import numpy as np
import pytest

from bdl_assets.evaluation import uncertainty
from bdl_assets.evaluation.calibration import Calibrated, calibrate
from bdl_assets.evaluation.ensemble import Ensemble


def ensemble(spread_factor=1.0, noise_factor=1.0, points=20_000, seed=0):
    """Errors of variance spread + 0.04, which the method misstates by the two factors."""
    rng = np.random.default_rng(seed)
    spread, zero = rng.exponential(0.09, (1, points)), np.zeros((1, points))
    y = rng.normal(0, np.sqrt(spread + 0.04))
    return Ensemble(y, zero, zero, spread_factor * spread, zero + noise_factor * 0.04)


def test_variances_add_and_the_interval_includes_the_noise():
    predictive = Calibrated(ensemble(points=4), np.full((1, 4), 9.0), np.full((1, 4), 16.0))
    assert uncertainty.interval_width_90(predictive) == pytest.approx([2 * 1.64485 * 5], rel=1e-5)
    assert uncertainty.epistemic_std(predictive) == [3]
    assert uncertainty.aleatoric_std(predictive) == [4]


@pytest.mark.parametrize(("spread_factor", "noise_factor"), [(4, 1), (1, 0.1), (25, 9)])
def test_calibration_recovers_both_parts_on_other_rows(spread_factor, noise_factor):
    validation, test = (ensemble(spread_factor, noise_factor, seed=seed) for seed in (0, 1))
    predictive = calibrate(validation)(test)
    assert uncertainty.aleatoric_std(predictive) == pytest.approx([0.2], rel=0.12)
    assert uncertainty.epistemic_std(predictive) == pytest.approx([0.3], rel=0.12)
    assert uncertainty.coverage_90(predictive) == pytest.approx([0.9], abs=0.01)
    assert uncertainty.calibration_error(predictive) < 0.01
    assert abs(uncertainty.raw_coverage_90(predictive) - 0.9) > 0.05


@pytest.mark.parametrize("seed", range(20))
def test_calibration_is_the_plain_search_in_any_units(seed):
    random = np.random.default_rng(seed)
    count, unit = random.integers(1, 3000), 10.0 ** random.integers(-8, 30)
    spread, noise = unit**2 * np.exp(
        random.normal(random.normal(0, 5, (2, 1, 1)), 2, (2, 1, count))
    )
    y = random.normal(0, np.sqrt(spread * 10 ** random.uniform(-3, 3) + noise))

    def tried(log_ratio):
        variance = np.exp(2 * log_ratio) * spread + noise
        scale = np.mean(y**2 / variance)
        loss = np.log(scale * variance).sum() + log_ratio**2
        return loss, scale * np.exp(2 * log_ratio), scale

    found = calibrate(Ensemble(y, y, np.zeros_like(y), spread, noise))
    _, *expected = min(map(tried, np.linspace(-4, 3, 29)))
    assert [found.spread.item(), found.noise.item()] == pytest.approx(expected, rel=1e-9)


def test_nll_and_crps_agree_with_scoringrules():
    import scoringrules  # slow to import

    points = ensemble(points=500)
    predictive = calibrate(points)(points)
    arguments = (points.y[0], points.mean[0], predictive.std[0])
    assert uncertainty.nll(predictive) == pytest.approx(scoringrules.logs_normal(*arguments).mean())
    assert uncertainty.crps(predictive) == pytest.approx(
        scoringrules.crps_normal(*arguments).mean()
    )
