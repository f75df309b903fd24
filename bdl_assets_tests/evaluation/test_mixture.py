"""The draws' own likelihoods, and the exact posterior that they are set beside."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from bdl_assets.data.signals import legendre_basis
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation.baselines import baseline_scores, oracle
from bdl_assets.evaluation.mixture import Mixtures, nearby_pairs
from bdl_assets.work.scaling import stack

CUBIC = SyntheticSpec("polynomial", 3, "gaussian", 10.0, train_size=12, fresh_signal=True)
NOISE = 0.1


@pytest.mark.parametrize("seed", range(6))
def test_they_equal_a_plain_reference_even_far_from_every_draw(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, 31, 1 + seed % 3)), rng.normal(0, 10.0 ** (seed - 2), (2, 31))
    draws, noise = rng.normal(size=(2, 7, 31)), rng.uniform(0.01, 1, (2, 7, 31 if seed % 2 else 1))
    mixtures = Mixtures(draws, noise, x, y, [1, 3, 7])
    logs = norm.logpdf(y[:, None], draws, np.sqrt(noise))
    for size in mixtures.sizes:
        for fit in range(2):
            own, (first, second) = logs[fit, :size], nearby_pairs(x)[:, fit]
            marginal = np.log(size) - logsumexp(own, axis=0).mean()
            joint = np.log(size) - logsumexp(own[:, first] + own[:, second], axis=0).mean()
            assert mixtures.marginal_nll(size)[fit] == pytest.approx(marginal, rel=1e-4)
            assert mixtures.joint_nll(size)[fit] == pytest.approx(joint / 2, rel=1e-4)


@pytest.mark.parametrize("inputs", [1, 2, 5])
def test_pairs_are_disjoint_and_nearer_than_chance(inputs):
    x = np.random.default_rng(0).uniform(size=(256, inputs))
    first, second = nearby_pairs(x[None])[:, 0]
    assert len({*first, *second}) == len(x)
    by_chance = np.linalg.norm(x[::2] - x[1::2], axis=1).mean()
    assert np.linalg.norm(x[first] - x[second], axis=1).mean() < by_chance / 2


def test_only_the_joint_score_tells_whole_functions_from_draws_that_are_shuffled_at_each_point():
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 200)[None, :, None]
    draws = rng.normal(size=(1, 400, 1)) + np.zeros(200)
    y = 0.5 + rng.normal(0, 0.1, (1, 200))
    whole, shuffled = (
        Mixtures(each, np.full(1, 0.01), x, y, [400])
        for each in (draws, rng.permuted(draws, axis=1))
    )
    assert whole.marginal_nll(400) == pytest.approx(shuffled.marginal_nll(400), rel=1e-4)
    assert whole.joint_nll(400) < shuffled.joint_nll(400) - 0.5


def test_the_oracle_is_the_gaussian_process_of_its_prior():
    data = CUBIC.draw(0, 0)
    train, ood = data["train"], data["ood"]
    seen, new = (legendre_basis(each.x[:, 0], 3) / np.sqrt(3) for each in (train, ood))
    gain = np.linalg.solve(seen @ seen.T + NOISE * np.eye(12), seen @ new.T).T
    mean, covariance = gain @ train.y, new @ new.T - gain @ seen @ new.T + NOISE * np.eye(len(new))
    found = oracle(stack([data], "train"), stack([data], "ood"), 3, NOISE)
    np.testing.assert_allclose(found.mean[0], mean, atol=1e-9)
    np.testing.assert_allclose(found.spread[0] + NOISE, covariance.diagonal(), atol=1e-9)
    pairs = [
        multivariate_normal.logpdf(ood.y[pair], mean[pair], covariance[np.ix_(pair, pair)])
        for pair in nearby_pairs(ood.x[None])[:, 0].T
    ]
    assert found.scores()["joint_nll"][0] == pytest.approx(-np.mean(pairs) / 2)


def test_the_oracles_intervals_hold_in_and_out_of_distribution():
    data = [CUBIC.draw(replicate, 0) for replicate in range(150)]
    for split in ("test", "ood"):
        shares = oracle(stack(data, "train"), stack(data, split), 3, NOISE).scores()
        assert shares["raw_coverage_90"].mean() == pytest.approx(0.9, abs=0.035)


def test_uncentred_noise_has_a_floor_of_its_own_and_only_gaussian_noise_an_oracle():
    spec = SyntheticSpec("polynomial", 3, "exponential", 20.0, centre_noise=False)
    data = {split: stack([spec.draw(0, 0)], split) for split in spec.sizes}
    scores = baseline_scores(data, centred=False, polynomial=None)
    found = {
        name: value for (name, *rest), [value] in scores.items() if rest == ["test", "signal_l1"]
    }
    assert set(found) == {"constant", "signal", "shifted_signal"}
    assert (found["signal"], found["shifted_signal"]) == pytest.approx((0, 0.1), abs=0.01)
