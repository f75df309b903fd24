"""A network of depth 0 is Bayesian linear regression, whose posterior is known."""

from functools import cache

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov
from scipy.stats import gamma, multivariate_normal

from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Problems
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine

ROWS, SCALE, ENGINE = 60, 0.3, FusedEngine()
rng = np.random.default_rng(0)
# Correlated inputs set the mean-field variance well apart, and a tight prior moves the mean.
X = (rng.normal(size=(ROWS, 2)) @ [[1, 0.8], [0, 0.6]]).astype(np.float32)
Y = (X @ [1, -0.5] + 0.3 + rng.normal(0, 0.7, ROWS)).astype(np.float32)
DESIGN, PRIOR = np.c_[X, np.ones(ROWS)], SCALE**2 * np.eye(3)
SETTINGS = {
    "hmc": {"draws": 2000, "samples": 500, "leapfrog_steps": 4},
    "sgld": {"draws": 2000, "samples": 500, "thinning": 40, "step_size": 0.1},
    "mclmc": {"draws": 2000, "samples": 500, "thinning": 24},
    "laplace": {},
    "vi": {"iterations": 4000},
}
SAMPLERS = ("hmc", "mclmc", "sgld")


def exact_posterior(noise):
    covariance = np.linalg.inv(DESIGN.T @ DESIGN / noise + np.linalg.inv(PRIOR))
    return covariance @ DESIGN.T @ Y / noise, covariance


def log_evidence(noise):
    return multivariate_normal(cov=DESIGN @ PRIOR @ DESIGN.T + noise * np.eye(ROWS)).logpdf(Y)


def with_unknown_noise(temperature=1.0):
    precisions = np.linspace(0.3, 6, 200)
    logs = np.array([log_evidence(1 / p) for p in precisions])
    logs += gamma(NOISE_SHAPE, scale=1 / NOISE_RATE).logpdf(precisions)
    means, covariances = map(
        np.array, zip(*(exact_posterior(1 / p) for p in precisions), strict=True)
    )
    # The joint density is tempered, and then the weights are integrated out.
    logs = logs / temperature + (1 - 1 / temperature) / 2 * np.linalg.slogdet(covariances)[1]
    posterior_weights, covariances = np.exp(logs - logs.max()), temperature * covariances
    between = np.cov(means.T, aweights=posterior_weights, bias=True)
    return np.average(means, 0, posterior_weights), np.average(
        covariances, 0, posterior_weights
    ) + between


@cache
def fitted(name, batch_size=20, **settings):
    config = METHODS[name].Config(prior_scale=SCALE, **SETTINGS.get(name, {}) | settings)
    training = Training(steps=200, batch_size=batch_size, learning_rate=0.03)
    problems = Problems(
        Network(0, 0, inputs=2), training.likelihood(), training, config, X[None], Y[None]
    )
    return METHODS[name].fit(problems, np.ones(1, np.uint64), ENGINE)


def drawn_weights(name, **settings):
    x = np.eye(3, 2, dtype=np.float32)[None]
    outputs = METHODS[name].predict(fitted(name, **settings), x, 2000, ENGINE).draws[0]
    return np.c_[outputs[:, :2] - outputs[:, 2:], outputs[:, 2]]


@pytest.mark.parametrize("name", SETTINGS)
def test_each_method_recovers_the_mean_and_the_variance(name):
    sampled = name in SAMPLERS
    mean, covariance = (
        with_unknown_noise() if sampled else exact_posterior(fitted(name).arrays["noise"][0])
    )
    if name == "vi":
        mean_field = 1 / np.diag(np.linalg.inv(covariance))
        assert mean_field[0] < 0.6 * covariance[0, 0]
        covariance = np.diag(mean_field)
    weights, std = drawn_weights(name), np.sqrt(np.diag(covariance))
    assert np.abs(np.linalg.lstsq(DESIGN, Y)[0] - mean).max() > std.max()
    np.testing.assert_allclose(weights.mean(axis=0) / std, mean / std, atol=0.12)
    squares = np.outer(std, std)
    np.testing.assert_allclose(np.cov(weights.T) / squares, covariance / squares, atol=0.12)


def test_laplace_finds_the_evidence_and_the_noise_that_maximises_it():
    fit = fitted("laplace")
    [noise], [evidence] = fit.arrays["noise"], fit.diagnostics["log_marginal_likelihood"]
    assert evidence == pytest.approx(log_evidence(noise), abs=1e-3)
    assert evidence > max(log_evidence(0.98 * noise), log_evidence(1.02 * noise))


def test_the_free_energy_exceeds_minus_the_evidence_by_what_the_mean_field_loses():
    fit = fitted("vi")
    precision = np.linalg.inv(exact_posterior(fit.arrays["noise"][0])[1])
    lost = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    expected = lost - log_evidence(fit.arrays["noise"][0])
    assert fit.diagnostics["free_energy"][0] == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize("batch_size", [7, ROWS])
def test_vi_does_not_depend_on_the_batch_size(batch_size):
    one, other = fitted("vi").arrays, fitted("vi", batch_size).arrays
    np.testing.assert_allclose(other["std"], one["std"], rtol=0.1)
    np.testing.assert_allclose(other["mean"], one["mean"], atol=0.2 * one["std"].min())


def test_chains_that_mix_have_converged():
    assert fitted("hmc").diagnostics["acceptance"] == pytest.approx([0.8], abs=0.1)
    assert fitted("mclmc").diagnostics["energy_variance"] < 2 * 5e-4
    assert fitted("hmc").diagnostics["converged"] == fitted("mclmc").diagnostics["converged"] == 1


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_cold_posterior_is_the_posterior_raised_to_a_power(name):
    mean, covariance = with_unknown_noise(temperature=0.2)
    weights, std = drawn_weights(name, temperature=0.2), np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(weights.mean(axis=0) / std, mean / std, atol=0.15)
    np.testing.assert_allclose(weights.std(axis=0), std, rtol=0.08)
    cold, warm = (fit.arrays["noise"] for fit in (fitted(name, temperature=0.2), fitted(name)))
    assert cold.mean() == pytest.approx(warm.mean(), rel=0.1)  # the data's noise is the same


@pytest.mark.parametrize("name", ["hmc", "mclmc"])
def test_swaps_with_hotter_chains_leave_the_posterior_as_it_is(name):
    mean, covariance = with_unknown_noise()
    weights, std = drawn_weights(name, rungs=6), np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(weights.mean(axis=0) / std, mean / std, atol=0.1)
    np.testing.assert_allclose(weights.std(axis=0), std, rtol=0.06)


def test_tempered_chains_cross_between_modes_and_plain_ones_do_not():
    """One tanh unit has two modes, since negating both of its layers changes nothing."""
    x = np.linspace(-2, 2, 24, dtype=np.float32)[None, :, None]
    y = np.tanh(2 * x[..., 0]) + np.random.default_rng(0).normal(0, 0.2, 24).astype(np.float32)
    training, shares = Training(steps=300, learning_rate=0.03, activation="tanh"), {}
    for rungs in (1, 12):
        config = METHODS["hmc"].Config(rungs=rungs, draws=2000, samples=2000, leapfrog_steps=12)
        problems = Problems(
            training.network(1, 1, 1), training.likelihood(), training, config, x, y
        )
        weights = METHODS["hmc"].fit(problems, np.ones(1, np.uint64), ENGINE).arrays["weights"]
        shares[rungs] = (weights[0, :, 0] > 0).reshape(-1, config.chains).mean(axis=0)  # by chain
    assert set(shares[1]) <= {0, 1}
    assert shares[12] == pytest.approx([0.5] * 4, abs=0.35)


def test_laplace_about_the_trained_weights_moves_only_the_mean():
    mode, trained = drawn_weights("laplace"), drawn_weights("laplace", centre="trained")
    fit = fitted("laplace", centre="trained")
    np.testing.assert_allclose(trained.mean(axis=0), fit.arrays["weights"][0], atol=0.01)
    assert np.abs(trained.mean(axis=0) - mode.mean(axis=0)).max() > 0.05
    np.testing.assert_allclose(np.cov(trained.T), np.cov(mode.T), atol=1e-6)


def test_swag_finds_the_stationary_distribution_of_sgd():
    """Its covariance C solves C = (I − ηH) C (I − ηH) + η² N, for gradient noise N."""
    settings = {"snapshots": 1500, "thinning": 8, "rank": 500, "step_size": 0.2}
    weights, noise = (
        drawn_weights("swag", **settings),
        np.var(Y - DESIGN @ np.linalg.lstsq(DESIGN, Y)[0]),
    )
    mean, covariance = exact_posterior(noise)
    hessian = np.linalg.inv(covariance)
    rate = 0.2 / np.linalg.eigvalsh(hessian)[-1]
    by_row = ROWS / noise * DESIGN * (DESIGN @ mean - Y)[:, None]
    exact = solve_discrete_lyapunov(np.eye(3) - rate * hessian, rate**2 * np.cov(by_row.T) / 20)
    np.testing.assert_allclose(weights.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(weights.std(axis=0), np.sqrt(np.diag(exact)), rtol=0.25)
    correlation = exact[0, 1] / np.sqrt(exact[0, 0] * exact[1, 1])
    assert np.corrcoef(weights.T)[0, 1] == pytest.approx(correlation / 2, abs=0.08)
