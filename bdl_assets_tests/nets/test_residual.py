"""What residual networks need beyond the engines' agreement with the reference."""

import pickle

import numpy as np
import pytest

from bdl_assets.inference.linearisation import Linearisation
from bdl_assets.inference.prior import prior_variance
from bdl_assets.models.predict.networks import input_gradient, network_outputs
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets_tests.nets.cases import RESIDUAL, assert_close
from bdl_assets_tests.nets.reference import ReferenceEngine

REFERENCE, CASE = ReferenceEngine(), RESIDUAL["tanh"]


@pytest.mark.parametrize("activation", ["relu", "silu", "tanh"])
def test_the_output_keeps_its_scale_with_depth_at_the_start_and_under_the_prior(activation):
    x, keys = np.linspace(-1.7, 1.7, 9)[:, None], np.arange(200, dtype=np.uint64)

    def scales(depth):
        network = Network(16, depth, activation=activation, residual=True)
        normal = np.random.default_rng(0).normal(size=(len(keys), network.parameters))
        both = initial_weights(network, keys), normal * np.sqrt(prior_variance(network, 1.0))
        return [network_outputs(network, weights, x).std() for weights in both]

    # The branches of tanh cancel, which takes away up to half of the variance.
    assert np.abs(np.log2(np.divide(scales(15), scales(2)))).max() < 1


def test_masks_are_factors_on_the_weights(engine):
    masked = CASE.weights * CASE.network.weight_factors(CASE.masks[:, 0])
    assert_close(engine.predict(CASE.network, masked, CASE.x), CASE.predict(engine)[:, :1])


def test_numpy_gives_the_reference_s_outputs_and_input_gradients():
    network, weights, x = CASE.network, CASE.weights[:1], CASE.x[:1]
    errors = np.random.default_rng(0).normal(size=(*x.shape[:2], network.outputs))
    assert_close(network_outputs(network, weights, x[0]), REFERENCE.predict(network, weights, x)[0])
    [expected] = REFERENCE.input_gradient(network, weights, x, errors)
    assert_close(input_gradient(network, weights[0], x[0], errors[0]), expected)


@pytest.mark.parametrize("last_layer", [False, True])
def test_the_linearisation_is_the_derivative_along_an_offset(engine, last_layer):
    network, weights, x = CASE.network, CASE.weights[0], CASE.x[0, :5]
    linear, errors = Linearisation(network, last_layer), np.zeros((1, len(x), network.outputs))
    offset, errors[..., 0] = np.zeros(network.parameters), 1
    offset[linear.free] = np.random.default_rng(0).normal(0, 0.1, len(linear.free))

    def expansion(call, *more):
        behind, here, ahead = (
            call(network, (weights + step * offset)[None], x[None], *more)[0]
            for step in (-1e-5, 0, 1e-5)
        )
        return here, (ahead - behind) / 2e-5

    free, change = offset[linear.free], expansion(REFERENCE.predict)[1][0, :, 0]
    assert_close(linear.jacobian(weights, x, engine) @ free, change, 1e-4)
    actual = linear.input_gradient(weights, free[None], x, errors[..., 0].astype(np.float32))
    assert_close(actual, sum(expansion(REFERENCE.input_gradient, errors)), 1e-4)


def test_a_network_that_was_pickled_without_the_field_is_not_residual():
    old = Network(4, 3)
    del vars(old)["residual"]
    assert pickle.loads(pickle.dumps(old)) == Network(4, 3, residual=False)
