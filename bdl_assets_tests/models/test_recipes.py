"""A table's features, heads and training, each against a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bdl_assets.inference import members
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.models.fit.training import (
    Fold,
    TrainingJob,
    repeated_by_weight,
    train_recipe,
)
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.heads import GaussianHead, HistogramHead, log_shift
from bdl_assets.models.predict.networks import Component, input_gradient, network_outputs
from bdl_assets.models.predict.quantiles import LEVELS, Quantiles
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine

ENGINE = FusedEngine()


def test_features_are_those_worked_out_by_hand():
    inputs = np.column_stack([np.arange(101.0), np.arange(101) < 10, np.arange(101) < 2])
    features = Features.learn(inputs, bins=2, gain=0.5, most=100)
    assert features.source.tolist() == [0, 1, 0, 0]  # the rare category has none
    found = features(np.array([[50, 0, 0], [200, 1, 1], [25, 0, 0.0]])) + features.mean
    expected = [[0, 0, 0.5, 0], [3 / 2**0.5, 0.9**0.5, 0.5, 0.5], [-0.493197, 0, 0.25, 0]]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(features(inputs).mean(axis=0), 0, atol=1e-6)
    assert not features(np.full((1, 3), np.nan)).any()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(-1e300, 1e300), st.integers(0, 40), st.integers(4, 100))
def test_one_cell_barely_moves_the_other_rows_features_and_their_number_is_capped(cell, bins, most):
    inputs = np.random.default_rng(0).normal(size=(1000, 4))
    wild = np.vstack([inputs, [cell, 0, 0, 0]])
    clean, found = (Features.learn(each, bins, 1.0, most) for each in (inputs, wild))
    assert len(found) <= most and np.abs(found(wild)).max() < 3.1
    np.testing.assert_allclose(found(inputs)[:, :4], clean(inputs)[:, :4], atol=0.02)


def test_the_logarithm_is_taken_only_where_it_lessens_the_skew():
    z = stats.norm.ppf(np.linspace(0.001, 0.999, 999))
    assert log_shift(np.exp(z)) == 0
    assert log_shift(np.maximum(np.exp(z) - 0.1, 0)) == pytest.approx(0.1, rel=0.15)
    assert log_shift(z) is log_shift(z + 10) is log_shift(np.zeros(9)) is None


def test_a_logarithmic_head_is_lognormal_within_the_data_and_linear_beyond():
    head = GaussianHead(mean=0, std=1, shift=0, largest=np.exp(3))
    [quantiles] = head.quantiles(head.parameters(np.array([[[1, np.log(0.25)]]])))
    inner = (LEVELS > 0.02) & (LEVELS < 0.98)
    np.testing.assert_allclose(quantiles[inner], stats.lognorm(0.5, 0, np.e).ppf(LEVELS[inner]))
    assert head.centres(np.array([[[13.0, 0]]])).item() == pytest.approx(11 * np.exp(3))


def test_a_gaussian_head_recovers_known_corrections_of_its_variance():
    rng, rows = np.random.default_rng(0), 20_000
    gaps, noise = rng.normal(size=rows), rng.lognormal(0, 1.5, rows)
    outputs = np.stack([np.column_stack([sign * gaps, np.log(noise)]) for sign in (-1, 1)])
    y = np.sqrt(noise + 4 * gaps**2 + 0.5) * rng.standard_t(4, rows)
    head = GaussianHead(mean=0, std=1, shift=None, largest=0).tuned(outputs, y, np.ones(rows))
    assert (head.spread_factor, head.least_variance) == pytest.approx((4, 0.5), rel=0.3)


def test_a_histogram_s_mean_label_gives_back_the_targets_with_their_lump():
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=5000) * (rng.random(5000) < 0.7)
    head = HistogramHead.learn(y)
    labels = head.targets(y)
    np.testing.assert_allclose(labels.sum(axis=1), 1, atol=1e-5)
    found = Quantiles(head.quantiles(np.log(labels.mean(axis=0, keepdims=True), dtype=float)))
    levels = np.array([0.1, 0.25, 0.5, 0.9])
    np.testing.assert_allclose(found.at(levels)[0], np.quantile(y, levels), rtol=0.05)
    assert found.cdf(np.zeros(1)).item() == pytest.approx(0.3, abs=0.03)


def test_rows_are_repeated_in_proportion_to_their_weights():
    weights = np.array([9, 1, 2, 0.5, 0.5])
    assert np.bincount(repeated_by_weight(np.arange(1, 5), weights, 1, 0)).tolist() == [
        0,
        8,
        16,
        4,
        4,
    ]


@pytest.mark.parametrize("rows", [0, 1, 17, 700])
def test_a_stack_gives_each_network_s_own_outputs(rows):
    rng, network = np.random.default_rng(0), Network(48, 2, 5, 3, "silu", residual=True)
    weights = rng.normal(0, 0.3, (6, network.parameters)).astype(np.float32)
    x = rng.normal(size=(700, 5)).astype(np.float32)
    expected = ENGINE.predict(network, weights, np.stack([x] * 6))[:, 0, :rows]
    np.testing.assert_allclose(network_outputs(network, weights, x[:rows]), expected, atol=1e-5)


def test_silu_reaches_its_limits_without_a_warning():
    x = np.array([[-1e6], [-90], [0], [90], [1e6]], np.float32)
    with np.errstate(all="raise"):
        found = network_outputs(Network(1, 1, 1, 1, "silu"), np.array([[1.0, 0, 1, 0]]), x)
    np.testing.assert_allclose(found[0], x.clip(0), atol=1e-30)


def test_a_row_has_the_same_features_alone_as_among_many():
    inputs = np.random.default_rng(0).normal(size=(3000, 20))
    features = Features.learn(inputs, bins=4, gain=0.5, most=200)
    inputs[::7, 3] = np.nan
    alone = [features(row[None])[0] for row in inputs[:9]]
    np.testing.assert_array_equal(features(inputs)[:9], alone)


@pytest.mark.parametrize("activation", ["relu", "silu", "tanh"])
@pytest.mark.parametrize("depth", [0, 1, 3])
def test_numpy_gives_the_engine_s_outputs_and_input_gradients(activation, depth):
    rng, network = np.random.default_rng(0), Network(7, depth, 5, 2, activation)
    weights = rng.normal(0, 0.5, (1, network.parameters)).astype(np.float32)
    x, errors = (rng.normal(size=(40, size)).astype(np.float32) for size in (5, 2))
    expected = ENGINE.predict(network, weights, x[None])[0]
    np.testing.assert_allclose(network_outputs(network, weights, x), expected, atol=1e-5)
    [expected] = ENGINE.input_gradient(network, weights, x[None], errors[None])
    np.testing.assert_allclose(input_gradient(network, weights[0], x, errors), expected, atol=1e-5)


def line_job(rate, count):
    inputs = np.linspace(-1.7, 1.7, 200)[:, None]
    training = Training(steps=300, learning_rate=rate, noise_model="input_dependent")
    component = Component(
        name="line",
        features=Features.learn(inputs, 0, 1.0, 9),
        head=GaussianHead.learn(inputs[:, 0]),
        network=training.network(16, 3, 1),
        weights=np.empty(0),
    )
    fold = Fold(training=np.arange(200), key=0, emphasis=np.array([2.0]), inputs=inputs)
    return TrainingJob(
        component=component,
        training=training,
        likelihood=component.head.likelihood,
        dropout=0.0,
        y=inputs[:, 0],
        row_weights=np.ones(200),
        folds=[fold],
        members=count,
    )


def test_a_fit_is_the_same_if_its_first_member_is_given_and_needs_no_emphasis_to_predict():
    task = line_job(0.01, 3)
    weights = train_recipe(task, ENGINE).fit.arrays["weights"]
    resumed = train_recipe(replace(task, trained=weights[:, :1]), ENGINE)
    np.testing.assert_array_equal(resumed.fit.arrays["weights"], weights)
    component = task.component
    outputs = component.outputs(weights[0], component.features(task.folds[0].inputs))
    found = Quantiles(component.head.quantiles(component.head.parameters(outputs)))
    np.testing.assert_allclose(found.mean, task.y, atol=0.1)


def test_a_member_that_diverges_is_trained_again():
    task = line_job(0.6, 16)
    predictor = task.component
    x, y = 2 * predictor.features(task.folds[0].inputs)[None], predictor.head.targets(task.y)[None]
    problems = Problems(predictor.network, predictor.head.likelihood, task.training, None, x, y)
    assert not np.isfinite(members.train(problems, np.array([0], np.uint64), ENGINE, 16)).all()
    fitted = train_recipe(task, ENGINE)
    assert fitted.statuses != ["diverged"] and np.isfinite(fitted.fit.arrays["weights"]).all()


def test_a_network_that_ignores_its_inputs_has_collapsed():
    task = line_job(0.01, 1)
    decayed = replace(task, training=replace(task.training, weight_decay=90))
    assert train_recipe(decayed, ENGINE).statuses == ["collapsed"]
