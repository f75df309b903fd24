import numpy as np
import pytest
import scoringrules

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


def test_nll_and_crps_agree_with_scoringrules():
    points = ensemble(points=500)
    predictive = calibrate(points)(points)
    arguments = (points.y[0], points.mean[0], predictive.std[0])
    assert uncertainty.nll(predictive) == pytest.approx(scoringrules.logs_normal(*arguments).mean())
    assert uncertainty.crps(predictive) == pytest.approx(
        scoringrules.crps_normal(*arguments).mean()
    )
