"""At depth 0, a learnt prior's evidence and posterior can be computed over a grid of its scales."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from bdl_assets.inference import METHODS, laplace
from bdl_assets.inference.method import Problems
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from bdl_assets.inference.prior import SCALE_RATE, SCALE_SHAPE
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets_tests.brief import BRIEF

ROWS, INPUTS, ENGINE, KEYS = 30, 8, FusedEngine(), np.ones(1, np.uint64)
rng = np.random.default_rng(0)
# The weights are far larger than a scale of 1 expects, and the noise leaves the prior a say.
X = rng.normal(size=(ROWS, INPUTS)).astype(np.float32)
Y = (X @ rng.normal(0, 2, INPUTS) + 3 + rng.normal(0, 3, ROWS)).astype(np.float32)
DESIGN = np.c_[X, np.ones(ROWS)].astype(float)


def variances(squared_scales):
    return np.repeat(squared_scales, [INPUTS, 1], axis=-1) * np.r_[[2 / INPUTS] * INPUTS, 1]


def log_hyperprior(squared_scales):
    """The density of their logarithms."""
    return -(SCALE_SHAPE * np.log(squared_scales) + SCALE_RATE / squared_scales).sum(axis=-1)


def log_evidence(squared_scales, noise, rows=ROWS):
    kernel = DESIGN[:rows] * variances(squared_scales) @ DESIGN[:rows].T
    return multivariate_normal(cov=kernel + noise * np.eye(rows)).logpdf(Y[:rows])


def fitted(name, rows=ROWS, **settings):
    config = METHODS[name].Config(prior_scale="learnt", **settings)
    training = Training(steps=300, learning_rate=0.1)
    problems = Problems(
        Network(0, 0, INPUTS),
        training.likelihood(),
        training,
        config,
        X[None, :rows],
        Y[None, :rows],
    )
    return METHODS[name].fit(problems, KEYS, ENGINE)


@pytest.mark.parametrize("rows", [ROWS, INPUTS])  # more rows than weights, and fewer
def test_laplace_finds_the_most_probable_scales(rows):
    fit = fitted("laplace", rows)
    [scales], [noise] = fit.arrays["squared_scales"], fit.arrays["noise"]
    best = minimize(
        lambda logs: -log_evidence(np.exp(logs), noise, rows) - log_hyperprior(np.exp(logs)), [0, 0]
    )
    np.testing.assert_allclose(scales, np.exp(best.x), rtol=0.02)
    assert scales[0] > 4
    evidence = fit.diagnostics["log_marginal_likelihood"]
    assert evidence == pytest.approx([log_evidence(scales, noise, rows)], abs=1e-3)


def test_vi_finds_the_mean_field_and_the_scales_that_are_best_for_each_other():
    arrays = fitted("vi", iterations=2000).arrays
    scales, [noise] = np.ones(2), arrays["noise"]
    for _ in range(100):
        precision = DESIGN.T @ DESIGN / noise + np.diag(1 / variances(scales))
        mean, variance = np.linalg.solve(precision, DESIGN.T @ Y / noise), 1 / np.diag(precision)
        squares = np.add.reduceat((mean**2 + variance) / variances(np.ones(2)), [0, INPUTS])
        scales = (2 * SCALE_RATE + squares) / (2 * SCALE_SHAPE + np.array([INPUTS, 1]))
    np.testing.assert_allclose(arrays["mean"][0], mean, atol=0.05)
    np.testing.assert_allclose(arrays["std"][0], np.sqrt(variance), rtol=0.1)


@pytest.fixture(scope="module")
def exact():
    """The mean and the deviation of each weight, with the scales and the noise integrated out."""
    logs = np.linspace(-4, 10, 24)
    grid = np.exp(list(product(logs, logs, np.linspace(0.5, 4.5, 20))))
    prior, noise = variances(grid[:, :2]), grid[:, 2]
    precision = DESIGN.T @ DESIGN / noise[:, None, None] + np.eye(INPUTS + 1) / prior[:, None]
    covariance, pull = np.linalg.inv(precision), DESIGN.T @ Y / noise[:, None]
    means = np.einsum("gij,gj->gi", covariance, pull)
    volume = np.linalg.slogdet(precision)[1] + np.log(prior).sum(axis=1) + ROWS * np.log(noise)
    density = ((means * pull).sum(axis=1) - Y @ Y / noise - volume) / 2
    density += log_hyperprior(grid[:, :2]) - NOISE_SHAPE * np.log(noise) - NOISE_RATE / noise
    shares = np.exp(density - density.max())
    mean = np.average(means, 0, shares)
    within = covariance.diagonal(axis1=1, axis2=2)
    return mean, np.sqrt(np.average(within + (means - mean) ** 2, 0, shares))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hmc", {"leapfrog_steps": 6}),
        ("hmc", {"leapfrog_steps": 6, "rungs": 3}),
        ("mclmc", {"max_samples": 0}),
        ("sgld", {"thinning": 20, "step_size": 0.1}),
    ],
)
def test_a_sampler_finds_the_posterior_under_the_hyperprior(name, settings, exact):
    [weights] = fitted(name, draws=2000, samples=500, **settings).arrays["weights"]
    mean, std = exact
    np.testing.assert_allclose(weights.mean(axis=0) / std, mean / std, atol=0.15)
    np.testing.assert_allclose(weights.std(axis=0), std, rtol=0.12)


def small_problems(name, fits=slice(None), noise_model="constant", **settings):
    x = np.random.default_rng(0).uniform(-2, 2, (2, 40, 1)).astype(np.float32)
    y = np.sin(2 * x[..., 0]) + np.random.default_rng(1).normal(0, 0.1, (2, 40)).astype(np.float32)
    training = Training(steps=100, activation="tanh", noise_model=noise_model)
    config = METHODS[name].Config(**BRIEF[name] | {"prior_scale": "learnt"} | settings)
    network = training.network(5, 1, 1)
    return Problems(network, training.likelihood(), training, config, x[fits], y[fits])


@pytest.mark.parametrize("noise_model", ["constant", "input_dependent"])
@pytest.mark.parametrize("name", ["laplace", "vi", "hmc", "mclmc", "sgld"])
def test_a_learnt_prior_does_not_depend_on_the_rest_of_the_batch(name, noise_model):
    keys = np.arange(2, dtype=np.uint64)
    both, alone = (
        METHODS[name].fit(small_problems(name, fits, noise_model), keys[fits], ENGINE)
        for fits in (slice(None), slice(1, None))
    )
    for key, array in alone.arrays.items():
        assert np.isfinite(array).all()
        np.testing.assert_array_equal(both.arrays[key][1:], array)


def test_gauss_newton_steps_fit_what_a_brief_training_left():
    fit = laplace.fit(small_problems("laplace", slice(1)), KEYS, ENGINE)
    assert np.sqrt(fit.arrays["noise"]) == pytest.approx([0.1], rel=0.3)


def test_the_members_of_a_laplace_mixture_take_turns():
    one, three = (
        laplace.fit(small_problems("laplace", slice(1), members=count), KEYS, ENGINE)
        for count in (1, 3)
    )
    x = np.linspace(-3, 3, 7, dtype=np.float32)[None, :, None]
    single, mixed = (laplace.predict(fit, x, 7, ENGINE) for fit in (one, three))
    np.testing.assert_allclose(mixed.draws[:, ::3], single.draws[:, ::3], atol=1e-3)
    assert np.abs(mixed.draws[:, 1] - single.draws[:, 1]).max() > 0.05
    np.testing.assert_array_equal(mixed.noise[0, :, 0], np.resize(three.arrays["noise"], 7))
    fewer = laplace.predict(three, x, 2, ENGINE).draws
    np.testing.assert_allclose(fewer, mixed.draws[:, :2], atol=1e-3)
    ahead, behind = (laplace.predict(three, x + h, 7, ENGINE).draws for h in (0.01, -0.01))
    gradient = laplace.input_gradient(three, x, np.ones((1, 7, 7, 1), np.float32), ENGINE)
    np.testing.assert_allclose(gradient[..., 0], (ahead - behind).sum(axis=1) / 0.02, atol=0.05)
