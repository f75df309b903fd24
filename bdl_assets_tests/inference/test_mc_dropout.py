import numpy as np
import pytest

from bdl_assets.inference import mc_dropout
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.likelihood import ConstantGaussian

KEYS = np.array([1, 2], np.uint64)


def test_masks_are_independent_between_members_and_between_networks():
    kept = mc_dropout.masks(Network(500, 10), KEYS, 0.2, draws=8)
    assert kept.mean() == pytest.approx(1, abs=0.01)
    assert (kept == 0).mean() == pytest.approx(0.2, abs=0.005)
    correlations = np.corrcoef(kept.reshape(16, -1))[np.triu_indices(16, 1)]
    assert np.abs(correlations).max() < 4 / np.sqrt(5000)


def test_a_draw_is_one_function_and_fewer_draws_are_a_prefix():
    x = np.tile(np.linspace(-1, 1, 100, dtype=np.float32)[:, None], (2, 1, 1))
    problems = Problems(
        Network(16, 2), ConstantGaussian(), Training(steps=50), mc_dropout.Config(0.2), x, x[..., 0]
    )
    engine = FusedEngine()
    fit = mc_dropout.fit(problems, KEYS, engine)
    draws = mc_dropout.predict(fit, x, 8, engine).draws
    assert draws.std(axis=1).min() > 0
    np.testing.assert_array_equal(
        mc_dropout.predict(fit.take(slice(1, 2)), x[1:, 70:10:-1], 3, engine).draws,
        draws[1:, :3, 70:10:-1],
    )
