"""A network of depth 0 is Bayesian linear regression, whose posterior is known."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import gamma, multivariate_normal

from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Problems
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.stats.convergence import judge_chains

ROWS, SCALE, ENGINE = 60, 0.3, FusedEngine()
rng = np.random.default_rng(0)
# Correlated inputs set the mean-field variance well apart, and a tight prior moves the mean.
X = (rng.normal(size=(ROWS, 2)) @ [[1, 0.8], [0, 0.6]]).astype(np.float32)
Y = (X @ [1, -0.5] + 0.3 + rng.normal(0, 0.7, ROWS)).astype(np.float32)
DESIGN, PRIOR = np.c_[X, np.ones(ROWS)], SCALE**2 * np.eye(3)
SETTINGS = {
    "hmc": {"draws": 2000, "samples": 500, "leapfrog_steps": 4},
    "sgld": {"draws": 2000, "samples": 500, "thinning": 40, "step_size": 0.1},
    "laplace": {},
    "vi": {"iterations": 4000},
}


def exact_posterior(noise):
    covariance = np.linalg.inv(DESIGN.T @ DESIGN / noise + np.linalg.inv(PRIOR))
    return covariance @ DESIGN.T @ Y / noise, covariance


def log_evidence(noise):
    return multivariate_normal(cov=DESIGN @ PRIOR @ DESIGN.T + noise * np.eye(ROWS)).logpdf(Y)


def with_unknown_noise():
    precisions = np.linspace(0.3, 6, 200)
    posterior_weights = np.exp([log_evidence(1 / p) for p in precisions])
    posterior_weights *= gamma(NOISE_SHAPE, scale=1 / NOISE_RATE).pdf(precisions)
    means, covariances = map(
        np.array, zip(*(exact_posterior(1 / p) for p in precisions), strict=True)
    )
    between = np.cov(means.T, aweights=posterior_weights, bias=True)
    return np.average(means, 0, posterior_weights), np.average(
        covariances, 0, posterior_weights
    ) + between


@cache
def fitted(name, batch_size=20):
    config = METHODS[name].Config(prior_scale=SCALE, **SETTINGS[name])
    training = Training(steps=200, batch_size=batch_size, learning_rate=0.03)
    problems = Problems(
        Network(0, 0, inputs=2), training.likelihood(), training, config, X[None], Y[None]
    )
    return METHODS[name].fit(problems, np.ones(1, np.uint64), ENGINE)


def drawn_weights(name):
    x = np.eye(3, 2, dtype=np.float32)[None]
    outputs = METHODS[name].predict(fitted(name), x, 2000, ENGINE).draws[0]
    return np.c_[outputs[:, :2] - outputs[:, 2:], outputs[:, 2]]


@pytest.mark.parametrize("name", SETTINGS)
def test_each_method_recovers_the_mean_and_the_variance(name):
    sampled = name in ("hmc", "sgld")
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


def test_chains_that_mix_are_converged_and_others_are_not():
    fit = fitted("hmc")
    assert fit.diagnostics["acceptance"] == pytest.approx([0.8], abs=0.1)
    assert judge_chains(fit.trace, fit.diagnostics["divergences"])["converged"].all()
    apart = fit.trace + np.array([0, 0, 0, 0.5])[:, None, None]
    for trace in (
        apart,
        fit.trace[:, :, :10].repeat(50, axis=2),
        fit.trace * np.nan,
        fit.trace * 0,
    ):
        assert not judge_chains(trace)["converged"].any()
    assert not judge_chains(fit.trace, np.array([100]))["converged"].any()
