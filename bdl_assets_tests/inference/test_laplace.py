import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from bdl_assets.inference import laplace
from bdl_assets.inference.linearisation import Linearisation
from bdl_assets.inference.method import Problems
from bdl_assets.inference.prior import prior_variance
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.likelihood import ConstantGaussian

ENGINE, KEYS = FusedEngine(), np.ones(1, np.uint64)


def mean_output(network, weights, x):
    *hidden, (matrix, bias) = network.unflatten(weights.astype(float))
    for layer, shift in hidden:
        x = np.tanh(x @ layer + shift)
    return (x @ matrix + bias)[:, 0]


def differences(network, weights, x):
    steps = 1e-6 * np.eye(len(weights))
    ahead, behind = ([mean_output(network, weights + s * h, x) for h in steps] for s in (1, -1))
    return np.subtract(ahead, behind).T / 2e-6


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.integers(1, 9), st.integers(0, 3), st.integers(1, 3), st.integers(1, 2), st.booleans())
def test_the_jacobian_matches_finite_differences(width, depth, inputs, outputs, last_layer):
    network = Network(width, depth, inputs, outputs, "tanh")
    [weights] = initial_weights(network, KEYS)
    x = np.random.default_rng(0).normal(size=(5, inputs)).astype(np.float32)
    linear = Linearisation(network, last_layer)
    expected = differences(network, weights, x)[:, linear.free]
    np.testing.assert_allclose(linear.jacobian(weights, x, ENGINE), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("subset", "free"), [("full", slice(None)), ("last_layer", slice(-7, None))]
)
def test_it_is_the_gaussian_process_of_the_linearised_network(subset, free):
    rng, network = np.random.default_rng(0), Network(6, 2, activation="tanh")
    x = rng.uniform(-1, 1, (30, 1)).astype(np.float32)  # fewer rows than the 61 parameters
    y = (np.sin(3 * x[:, 0]) + rng.normal(0, 0.2, 30)).astype(np.float32)
    problems = Problems(
        network,
        ConstantGaussian(),
        Training(steps=300),
        laplace.Config(subset=subset),
        x[None],
        y[None],
    )
    fit = laplace.fit(problems, KEYS, ENGINE)
    [weights], [noise] = fit.arrays["weights"], fit.arrays["noise"]

    points = np.r_[x, [[-2], [0], [1.5]]].astype(np.float32)
    jacobian = differences(network, weights, points)[:, free]
    mean = mean_output(network, weights, points) - jacobian @ weights[free]
    kernel = jacobian * prior_variance(network, 1)[free] @ jacobian.T
    train_covariance = kernel[:30, :30] + noise * np.eye(30)
    gain = kernel[30:, :30] @ np.linalg.inv(train_covariance)
    std = np.sqrt(np.diag(kernel[30:, 30:] - gain @ kernel[:30, 30:]))

    [draws] = laplace.predict(fit, points[None, 30:], 4000, ENGINE).draws
    expected = mean[30:] + gain @ (y - mean[:30])
    np.testing.assert_allclose(draws.mean(axis=0) / std, expected / std, atol=0.06)
    np.testing.assert_allclose(draws.std(axis=0), std, rtol=0.05)
    evidence = multivariate_normal(mean[:30], train_covariance).logpdf(y)
    assert fit.diagnostics["log_marginal_likelihood"] == pytest.approx([evidence], abs=0.01)


@pytest.mark.parametrize(("width", "last_layer"), [(60, False), (70, True)])
def test_above_five_thousand_parameters_only_the_last_layer_is_uncertain(width, last_layer):
    x = np.linspace(-1, 1, 8, dtype=np.float32)[None, :, None]
    problems = Problems(
        Network(width, 2), ConstantGaussian(), Training(steps=5), laplace.Config(), x, x[..., 0]
    )
    assert laplace.fit(problems, KEYS, ENGINE).diagnostics["last_layer"] == [last_layer]
