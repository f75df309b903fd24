"""The diagnostics, and chains that run until they have converged."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bdl_assets.inference import trajectories
from bdl_assets.inference.convergence import diagnose, judge
from bdl_assets_tests.inference.test_methods import data, fitted

SHORT = {"samples": 40, "warmup": 40, "thinning": 8, "draws": 8}


def chains(seed, correlation=0.0, samples=601):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=(3, 4, samples)))


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.6, 0.95])
@pytest.mark.parametrize("seed", range(3))
def test_the_diagnostics_are_those_of_arviz(seed, correlation):
    trace, axes = np.exp(chains(seed, correlation)), {"chain_axis": 1, "draw_axis": 2}
    ours = diagnose(trace)
    np.testing.assert_allclose(ours["r_hat"], array_stats.rhat(trace, **axes), rtol=1e-6)
    # ArviZ adds one more positive lag after the last whole pair.
    np.testing.assert_allclose(ours["ess"], array_stats.ess(trace, **axes), rtol=0.07)
    tail = array_stats.ess(trace, **axes, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(ours["tail_ess"], tail, rtol=0.05)


def test_only_chains_that_agree_and_mix_have_converged():
    good = chains(0)
    assert judge(diagnose(good), 4)["converged"]
    assert not judge(diagnose(good), 4, divergent_share=0.02)["converged"]
    one_apart = np.array([0, 0, 0, 1])[:, None]
    for trace in (
        good + 0.5 * one_apart,
        good * (1 + one_apart),  # only their spreads differ
        chains(0, 0.9),
        good[..., :80],
        np.where(one_apart, np.nan, good),
        good * 0,
    ):
        assert not judge(diagnose(trace), 4)["converged"]


@pytest.mark.parametrize(("name", "ess"), [("ess", 399), ("tail_ess", 399), ("r_hat", 1.011)])
def test_each_limit_counts(name, ess):
    at_limit = {"r_hat": np.array([1.01]), "ess": np.array([400]), "tail_ess": np.array([400])}
    assert judge(at_limit, 4)["converged"]
    assert not judge(at_limit | {name: np.array([ess])}, 4)["converged"]


def test_each_fit_stops_once_it_has_converged_whatever_else_is_in_the_batch(monkeypatch):
    datasets, settings = data(3, rows=30, snr_db=5.0), SHORT | {"max_samples": 4000}
    together = fitted("mclmc", datasets, settings, shape=(8, 1)).fit
    lengths = together.diagnostics["samples"]
    assert together.diagnostics["converged"].all()
    assert 40 < lengths.min() < lengths.max() < 4000
    monkeypatch.setattr(trajectories, "_FLOATS_AT_ONCE", 700)  # where calls end must not matter
    for i in (lengths.argmin(), lengths.argmax()):
        alone = fitted("mclmc", datasets[i : i + 1], settings, shape=(8, 1), first_key=int(i)).fit
        for name, values in alone.arrays.items():
            np.testing.assert_array_equal(values[0], together.arrays[name][i])


def test_chains_stop_at_the_cap_and_say_that_they_have_not_converged():
    settings = SHORT | {"max_samples": 130, "thinning": 1}
    diagnostics = fitted("mclmc", data(1), settings).fit.diagnostics
    assert (diagnostics["samples"], diagnostics["converged"]) == ([120], [0])


def test_chains_can_be_asked_to_converge_out_of_distribution_too():
    datasets, settings = data(4, rows=30, snr_db=5.0), SHORT | {"max_samples": 4000}
    for each in datasets:
        each["ood"].x[:] *= 3  # where the rows say little, and chains mix slowly
    inside, both = (
        fitted("mclmc", datasets, settings | {"converge_ood": asked}, shape=(8, 2)).fit.diagnostics
        for asked in (False, True)
    )
    assert inside["converged"].all() and not inside["converged_ood"].all()
    assert both["converged"].all() and both["converged_ood"].all()


def test_the_draws_come_from_all_rounds(monkeypatch):
    monkeypatch.setattr("bdl_assets.inference.convergence.MAX_R_HAT", 0)  # so none stops early
    settings = SHORT | {"draws": 160, "thinning": 1}
    one, four = (
        fitted("mclmc", data(1), settings | {"max_samples": cap}).fit.arrays["noise"]
        for cap in (0, 160)
    )
    assert 0.1 < np.mean(one == four) < 0.45
