import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from bdl_assets.inference import gaussian_process
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training


def fitted(rows, inputs, target=lambda x, noise: np.sin(2 * x[:, 0]) + 0.1 * noise):
    rng, training = np.random.default_rng(0), Training()
    x = rng.uniform(-1.7, 1.7, (rows, inputs)).astype("f4")
    y = target(x, rng.normal(size=rows)).astype("f4")
    network, config = training.network(0, 0, inputs), gaussian_process.Config()
    problems = Problems(network, training.likelihood(), training, config, x[None], y[None])
    return x.astype(float), y.astype(float), gaussian_process.fit(problems, np.ones(1, "u8"), None)


@pytest.mark.parametrize(("rows", "inputs"), [(150, 1), (60, 3)])
def test_its_kernel_and_its_posterior_are_those_of_scikit_learn(rows, inputs):
    x, y, fit = fitted(rows, inputs)
    theirs = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1)).fit(x, y)
    length, amplitude, noise = fit.arrays["kernel"][0].astype(float)
    evidence = theirs.log_marginal_likelihood(np.log([amplitude, length, noise]))
    assert evidence == pytest.approx(theirs.log_marginal_likelihood_value_, abs=0.01)

    new = np.linspace(-6, 6, 25)[:, None].repeat(inputs, axis=1)  # far beyond the rows too
    kernel = ConstantKernel(amplitude) * RBF(length)
    exact = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x, y)
    mean, std = exact.predict(new, return_std=True)
    [draws] = gaussian_process.predict(fit, new[None], 4000, None).draws
    assert np.abs((draws.mean(axis=0) - mean) / std).max() < 4 / np.sqrt(4000)
    np.testing.assert_allclose(draws.std(axis=0), std, rtol=0.05)


def test_a_draw_is_one_function_whatever_points_and_draws_are_asked_for():
    *_, fit = fitted(50, 1)
    new = np.linspace(-4, 4, 30)[None, :, None]
    many = gaussian_process.predict(fit, new, 6, None).draws
    few = gaussian_process.predict(fit, new[:, 20:5:-1], 2, None).draws
    np.testing.assert_allclose(few, many[:, :2, 20:5:-1], atol=1e-5)


@pytest.mark.parametrize("slope", [0, 1])
def test_a_line_without_noise_is_reproduced(slope):
    x, y, fit = fitted(40, 1, lambda x, noise: slope * x[:, 0])
    [draws] = gaussian_process.predict(fit, x[None], 3, None).draws
    assert np.abs(draws - y).max() < 1e-3
