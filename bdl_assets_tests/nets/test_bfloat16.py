"""Training with the factors of the matrices' gradients in bfloat16."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.fused.target import FAST_BFLOAT16
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets_tests.nets.cases import WIDE, Case
from bdl_assets_tests.nets.reference import ReferenceEngine
from bdl_assets_tests.nets.test_differences import TABLES, without_overhead

pytestmark = pytest.mark.skipif(not FAST_BFLOAT16, reason="this CPU has no fast bfloat16")

ENGINE, FLOAT32 = FusedEngine(), FusedEngine(bfloat16=False)
ROUNDED = {
    "silu": Case(Network(48, 2, 21, 2, "silu"), Recipe(20, 100, 0.003, "gaussian", 0.2)),
    "odd sizes": Case(Network(35, 3, 17, 19), Recipe(20, 67, 0.003, "categorical", 0.1), rows=135),
    "no hidden layer": Case(Network(1, 0, 101, 32), Recipe(20, 64, 0.003)),
    "residual": Case(Network(19, 3, 16, residual=True), Recipe(20, 64, 0.003, dropout=0.1)),
    "differences": TABLES["silu"],
}


def distance_from_reference(case):
    """Adam's first step is a gradient's sign, which rounding may flip, so a norm is compared."""
    expected = case.train(ReferenceEngine())
    return np.linalg.norm(case.train(ENGINE) - expected) / np.linalg.norm(expected - case.weights)


@pytest.mark.parametrize("name", ROUNDED)
def test_bfloat16_matches_the_reference_within_its_rounding(name):
    with without_overhead():
        assert 1e-4 < distance_from_reference(ROUNDED[name]) < 0.03


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.builds(
        Network,
        st.integers(9, 70),
        st.integers(1, 3),
        st.integers(16, 50),
        st.integers(1, 20),
        st.just("silu"),
    ),
    st.integers(33, 150),
    st.integers(33, 150),
)
def test_bfloat16_matches_the_reference_at_any_size(network, batch_size, rows):
    case = Case(network, Recipe(10, batch_size, 0.001, dropout=0.1), rows, networks=1)
    assert distance_from_reference(case) < 0.03


# A forward pass in bfloat16 would leave an error of 1e-3 without noise.
@pytest.mark.parametrize(("noise", "most"), [(0.0, 4e-4), (0.3, 0.3)])
def test_bfloat16_has_the_test_error_of_float32_even_without_noise(noise, most):
    network = Network(16, 1, 20, activation="silu")
    recipe = Recipe(4000, 64, 0.02, weight_decay=0.1, adam_beta2=0.95)
    random, keys = np.random.default_rng(0), np.arange(16, dtype=np.uint64)
    x = random.normal(size=(2, 1000, 20)).astype(np.float32)
    truth = x.sum(axis=-1, keepdims=True) / np.float32(20**0.5)
    y = truth[:1] + noise * random.normal(size=truth[:1].shape)
    examples, start = Examples(x[:1], y, np.zeros(16, np.int64)), initial_weights(network, keys)

    def log_errors(engine):
        weights = engine.train(network, start, examples, keys, recipe)
        outputs = engine.predict(network, weights, x[[1] * len(keys)])
        return np.log(np.square(outputs - truth[1]).mean(axis=(1, 2, 3))) / 2

    rounded, exact = log_errors(ENGINE), log_errors(FLOAT32)
    assert not np.array_equal(rounded, exact)
    assert np.median(rounded) < np.log(most)
    assert abs(rounded.mean() - exact.mean()) < 3 * exact.std() * np.sqrt(2 / len(keys))


@pytest.mark.parametrize(
    "case",
    [
        WIDE,
        Case(Network(32, 2, 15), Recipe(5, 64, 0.01)),
        Case(Network(32, 2, 20), Recipe(5, 32, 0.01)),
        Case(Network(83, 2, 20), Recipe(5, 64, 0.01)),
    ],
    ids=["one input", "few inputs", "small batch", "sparse"],
)
def test_other_trainings_stay_float32(case):
    assert_array_equal(case.train(ENGINE), case.train(FLOAT32))


def test_neither_threads_nor_skipping_change_a_bit_in_bfloat16():
    case = Case(Network(32, 2, 20), Recipe(200, 64, 0.01, dropout=0.1))
    assert_array_equal(case.train(FusedEngine(threads=3, skip_idle=False)), case.train(ENGINE))


def test_a_nan_input_shows_in_its_network_and_in_no_other():
    clean, case = ROUNDED["odd sizes"], replace(ROUNDED["odd sizes"])
    case.examples.x[0, 5, 3] = np.nan
    trained = case.train(ENGINE)
    assert np.isnan(trained[1]).any()
    assert_array_equal(trained[::2], clean.train(ENGINE)[::2])


def test_a_xeon_does_not_use_its_bfloat16():
    script = "from bdl_assets.nets.fused import target; assert not target.FAST_BFLOAT16"
    xeon = {"NUMBA_CPU_NAME": "sapphirerapids", "NUMBA_CPU_FEATURES": "+avx512f,+avx512bf16"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | xeon, check=True)
