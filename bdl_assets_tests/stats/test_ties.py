"""By simulation: ties, pooled gains and tests on the folds of one table keep their error rates."""

import numpy as np
import pytest
from scipy.stats import binomtest

from bdl_assets.models.folds import Folding
from bdl_assets.stats.bounds import ALPHA, Differences, majority_test
from bdl_assets.stats.pooling import pooled_gain
from bdl_assets.stats.ties import excess_bounds, ties

EDGE = np.log1p(0.1) + 1e-9


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.3, "uneven"])
@pytest.mark.parametrize("best", [1, 4])
def test_noise_makes_a_false_tie_in_at_most_one_study_of_twenty(noise, best):
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(20) < best, 0, EDGE)
    std = np.geomspace(0.3, 0.02, 20) if noise == "uneven" else noise
    false = [
        (excess_bounds(rng.normal(truth, std, (10, 20)), ALPHA)[best:] < EDGE).any()
        for _ in range(300)
    ]
    assert np.mean(false) <= ALPHA + 0.02


def test_a_plain_test_against_the_observed_best_fails_that():
    rng = np.random.default_rng(0)
    false = []
    for errors in rng.normal(np.where(np.arange(20), EDGE, 0), 0.1, (300, 10, 20)):
        against = Differences.of(errors - errors[:, [errors.mean(axis=0).argmin()]])
        false.append((against.upper(ALPHA)[1:] < EDGE).any())
    assert np.mean(false) > 0.2


def test_real_ties_are_found_beside_a_wild_candidate_that_is_clearly_worse():
    errors = np.random.default_rng(0).normal([0, 0.02, 0.3, 3], [0.02, 0.02, 0.02, 1], (10, 4))
    assert list(ties(errors, excess_bounds(errors, ALPHA), 0.1)) == [True, True, False, False]


@pytest.mark.parametrize("curve", [[0, 0, 0, 0, 0], [0.1, 0, 0, 0, 0], [0.3, 0.1, 0, 0.05, 0.25]])
def test_pooled_bounds_hold_though_cases_share_their_replicates_noise(curve):
    rng, curve = np.random.default_rng(0), np.array(curve, float)
    truth = curve[[0, -1]].min() - curve[1:-1].min()
    found = []
    for _ in range(300):
        errors = curve + rng.normal(0, 0.2, (10, 30, 5)) + rng.normal(0, 0.1, (10, 1, 5))
        found.append(pooled_gain(errors[..., 1:-1], errors[..., [0, -1]], ALPHA))
    assert np.mean([gain.low > truth for gain in found]) <= ALPHA + 0.02
    assert np.mean([gain.high < truth for gain in found]) <= ALPHA + 0.02
    assert np.mean([gain.mean for gain in found]) == pytest.approx(truth, abs=0.04)


def test_pooling_makes_no_valley_of_curves_that_rise_and_curves_that_fall():
    curves = np.array([[0, 0.1, 1], [1, 0.1, 0]] * 5)
    errors = np.random.default_rng(0).normal(curves, 0.02, (10, 10, 3))
    assert pooled_gain(errors[..., 1:-1], errors[..., [0, -1]], ALPHA).high < 0


@pytest.mark.parametrize("between", [0, 0.2])
def test_the_spread_between_cases_leaves_out_their_noise_and_that_of_choosing(between):
    rng, found = np.random.default_rng(0), []
    for errors in rng.normal(0, 0.2, (100, 6, 225, 5)):
        rivals = errors[..., [0, -1]] + rng.normal(0, between, (225, 1))
        found.append(pooled_gain(errors[..., 1:-1], rivals, ALPHA).between_std)
    assert np.quantile(found, [0.1, 0.9]) == pytest.approx([between] * 2, abs=0.04)


@pytest.mark.parametrize("replicates", [10, 30])
def test_folds_of_one_table_give_few_false_verdicts_only_with_their_overlap(replicates):
    """Two regressions that are equally good, since each sees one of two equal causes."""
    rng, folding = np.random.default_rng(0), Folding("rows", None, np.arange(200))
    splits = [folding.split(0, number) for number in range(replicates)]
    train, test = (np.array([each[name] for each in splits], float) for name in ("train", "test"))
    false = []
    for _ in range(500):
        x = rng.normal(size=(200, 2))
        y = x.sum(axis=1, keepdims=True) + rng.normal(size=(200, 1))
        slopes = (train @ (x * y)) / (train @ x**2)
        errors = np.log(np.einsum("rn,rnk->rk", test, np.abs(y - slopes[:, None] * x)))
        gaps = errors[:, 0] - errors[:, 1]
        false.append([Differences.of(gaps, overlap).lower(ALPHA) > 0 for overlap in (0, 1 / 8)])
    plain, corrected = np.mean(false, axis=0)
    assert corrected <= ALPHA + 0.01 < plain


@pytest.mark.parametrize("successes", range(8))
def test_the_exact_interval_of_a_share_is_scipys(successes):
    found, expected = majority_test(successes, 7, ALPHA), binomtest(successes, 7).proportion_ci()
    assert (found.low, found.high) == pytest.approx(expected)
