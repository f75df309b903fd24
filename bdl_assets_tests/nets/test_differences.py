"""Training on indicators and ramps as sparse differences."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bdl_assets.models.predict.features import Features
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused import FusedEngine, trainer
from bdl_assets.nets.fused.differences import overhead, split_inputs
from bdl_assets_tests.nets.cases import Case, assert_same_steps

ENGINE = FusedEngine(bfloat16=False)


def table(rows, numbers, bins, levels, seed=0):
    """The numbers, the indicators of a category, and then each number's ramps."""
    random = np.random.default_rng(seed)
    values = random.uniform(size=(rows, numbers))
    indicators = random.integers(max(levels, 1), size=(rows, 1)) == np.arange(levels)
    ramps = (values[..., None] * bins - np.arange(bins)).clip(0, 1).reshape(rows, -1)
    x = np.hstack([values, indicators, ramps])
    return (x - x.mean(axis=0)).astype(np.float32) * np.float32(0.7)


def table_case(network, recipe, numbers=2, bins=20, levels=15, rows=150, networks=3):
    case = Case(replace(network, inputs=numbers * (1 + bins) + levels), recipe, rows, networks)
    for seed, x in enumerate(case.examples.x):
        x[:] = table(rows, numbers, bins, levels, seed)
    return case


TABLES = {
    "silu": table_case(Network(48, 2, 1, 2, "silu"), Recipe(7, 100, 0.003, "gaussian", 0.2, 2.0)),
    "two panels": table_case(Network(83, 3), Recipe(4, 64, 0.001, dropout=0.1), numbers=7),
    "nothing dense": table_case(Network(17, 1), Recipe(5, 64, 0.01), numbers=0, levels=20),
    "no hidden layer": table_case(Network(1, 0, 1, 32), Recipe(5, 140, 0.01, "categorical")),
}


def without_overhead():
    """So short a training would not pay for finding the differences."""
    return patch.object(trainer, "overhead", return_value=0)


def assert_same_steps_on_differences(case):
    assert split_inputs(case.examples.x[1], case.recipe.batch_size, 0)
    with without_overhead():
        assert_same_steps(ENGINE, case)


def restored(inputs):
    linked, usual, starts, columns, values = inputs.differences
    sparse = np.tile(usual, (len(inputs.dense), 1))
    sparse[np.repeat(np.arange(len(sparse)), np.diff(starts)), columns[:-1]] += values[:-1]
    for j in np.flatnonzero(linked):
        sparse[:, j] += sparse[:, j - 1]
    x = np.empty((len(sparse), len(inputs.is_dense)), np.float32)
    x[:, inputs.is_dense], x[:, ~inputs.is_dense] = inputs.dense, sparse
    return x


@pytest.mark.parametrize("name", TABLES)
def test_training_on_differences_matches_the_reference(name):
    assert_same_steps_on_differences(TABLES[name])


def test_a_residual_network_on_differences_matches_the_reference():
    network = Network(19, 3, residual=True)
    assert_same_steps_on_differences(table_case(network, Recipe(4, 64, 0.003, dropout=0.1)))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.builds(Network, st.integers(9, 140), st.integers(1, 2), outputs=st.integers(1, 20)),
    st.integers(17, 150),
    st.integers(0, 6),
    st.integers(0, 30),
    st.integers(40, 150),
)
def test_training_on_differences_matches_the_reference_at_any_size(
    network, batch_size, numbers, bins, rows
):
    case = table_case(network, Recipe(3, batch_size, 0.001), numbers, bins, 15, rows, networks=1)
    assert_same_steps_on_differences(case)


def test_the_ramps_of_a_model_s_features_take_at_most_two_entries_for_each_number():
    numbers = np.random.default_rng(0).lognormal(size=(2000, 4))
    x = Features.learn(numbers, bins=48, gain=0.5, most=450)(numbers) * np.float32(1.3)
    inputs = split_inputs(x, 256, overhead(Network(64, 2, x.shape[1]), 2000, 256, 500))
    assert inputs.is_dense.sum() == 4
    assert len(inputs.differences.values) < 2.5 * numbers.size
    assert_allclose(restored(inputs), x, rtol=0, atol=2e-6)


def test_an_input_is_not_lost_beside_a_huge_value_that_the_sample_missed():
    x = table(1000, 1, 20, 0)
    x[1, 5] = 1e12
    assert_allclose(restored(split_inputs(x, 64, 0))[:, 6:], x[:, 6:], rtol=0, atol=2e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38])
def test_a_table_whose_differences_may_not_be_finite_stays_dense(value):
    x = table(1000, 1, 20, 15)
    x[1, 5] = value
    assert split_inputs(x, 64, 0) is None


def test_dense_inputs_and_short_trainings_stay_dense():
    network = Network(64, 2, 420)
    assert split_inputs(table(500, 420, 0, 0), 64, 0) is None
    assert split_inputs(table(500, 20, 20, 0), 64, overhead(network, 500, 64, steps=1)) is None
    assert split_inputs(table(500, 20, 20, 0), 64, overhead(network, 500, 64, steps=1000))


def test_the_weights_of_an_input_that_is_always_zero_only_decay():
    case = table_case(Network(20, 1), Recipe(5, 64, 0.01, weight_decay=10.0, cosine=False))
    case.examples.x[..., 25] = 0  # among the ramps
    with without_overhead():
        trained = case.train(ENGINE)
    before, after = (case.network.unflatten(each)[0][0][:, 25] for each in (case.weights, trained))
    assert_allclose(after, before * 0.9**5, rtol=1e-6)


def test_a_network_does_not_depend_on_the_threads_or_on_the_others_rows():
    case = table_case(Network(20, 1), Recipe(300, 64, 0.01), networks=5)
    case.examples.source[:] = 0, 0, 1, 0, 1
    before = case.train(ENGINE)
    assert_array_equal(case.train(replace(ENGINE, threads=3)), before)
    case.examples.x[1] = np.random.default_rng(0).normal(size=case.examples.x[1].shape)
    assert_array_equal(case.train(ENGINE)[[0, 1, 3]], before[[0, 1, 3]])
