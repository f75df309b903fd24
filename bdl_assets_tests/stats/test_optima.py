from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from bdl_assets.stats.bounds import ALPHA
from bdl_assets.stats.optima import inner_optimum, widest_is_best

VALLEY = 0.1 * np.abs(np.arange(8) - 3)  # a V whose floor lies 0.3 below its better end
NO_OPTIMUM = {
    "flat": np.zeros(8),
    "monotone": np.linspace(0.3, 0, 8),
    "plateau": np.array([0.6, 0.3, 0, 0, 0, 0, 0, 0]),
}


def shares(test, curve, replicates, noise=0.3, trials=1500):
    errors = curve + np.random.default_rng(0).normal(0, noise, (trials, replicates, len(curve)))
    counts = Counter(test(trial, ALPHA).verdict for trial in errors)
    return Counter({verdict: count / trials for verdict, count in counts.items()})


@pytest.mark.parametrize("replicates", [10, 20])
@pytest.mark.parametrize("curve", NO_OPTIMUM)
def test_an_optimum_that_is_not_there_is_found_in_at_most_5_percent(curve, replicates):
    assert shares(inner_optimum, NO_OPTIMUM[curve], replicates)["supported"] <= 0.05


def test_a_valley_is_found_in_at_least_70_percent_at_20_replicates():
    found = shares(inner_optimum, VALLEY, 20)
    assert found["supported"] >= 0.7
    assert found["not_supported"] <= 0.01


def test_a_quiet_flat_curve_refutes_an_optimum():
    assert shares(inner_optimum, np.zeros(8), 10, noise=0.02, trials=100)["not_supported"] == 1


def test_a_widest_network_that_is_worse_by_the_margin_is_rarely_passed():
    curve = np.array([0.5, 0, 0, np.log(1.1)])
    assert shares(widest_is_best, curve, 10, noise=0.05)["supported"] <= 0.05


def test_a_widest_network_that_is_as_good_is_rarely_refuted():
    assert shares(widest_is_best, np.zeros(5), 10)["not_supported"] <= 0.05


def test_effects_are_the_share_of_error_saved():
    pairing = np.arange(10.0)[:, None]  # replicates differ far more than depths do
    valley = inner_optimum(np.log([4, 3, 1, 2]) + pairing, ALPHA)
    assert (valley.verdict, valley.best) == ("supported", 2)
    assert [valley.effect_low, valley.effect, valley.effect_high] == pytest.approx([0.5] * 3)
    width = widest_is_best(np.log([4, 2, 3]) + pairing, ALPHA)
    assert (width.verdict, width.best, width.effect) == ("not_supported", 1, pytest.approx(-0.5))


@pytest.mark.parametrize("alpha", [0.05, 0.01])
def test_bounds_are_those_of_a_paired_t_test(alpha):
    errors = np.random.default_rng(1).normal([9, 0, 1], 0.5, (12, 3))
    paired = ttest_rel(errors[:, 2], errors[:, 1], alternative="greater")
    low = paired.confidence_interval(1 - alpha).low
    assert inner_optimum(errors, alpha).effect_low == pytest.approx(1 - np.exp(-low))


def test_the_replicates_asked_for_settle_the_verdict_if_means_and_spreads_hold():
    noise = np.random.default_rng(2).normal(0, 0.3, (8, 8))
    errors = 0.4 * VALLEY + noise - noise.mean(axis=0)
    judgement = inner_optimum(errors, ALPHA)
    assert judgement.verdict == "inconclusive"
    more = np.tile(errors, (judgement.replicates_needed // 8 + 1, 1))
    assert inner_optimum(more, ALPHA).verdict != "inconclusive"
    assert len(more) < 500


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(2, 12), st.integers(3, 6), st.floats(-9, 9))
def test_a_judgement_is_ordered_and_ignores_the_metrics_unit(seed, replicates, values, unit):
    errors = np.random.default_rng(seed).normal(0, 0.2, (replicates, values))
    for test in (inner_optimum, widest_is_best):
        judgement, rescaled = test(errors, ALPHA), test(errors + unit, ALPHA)
        assert judgement.effect_low <= judgement.effect <= judgement.effect_high
        assert (judgement.verdict == "exploratory") == (replicates <= 5)
        assert (rescaled.verdict, rescaled.best) == (judgement.verdict, judgement.best)
