import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused import FusedEngine, target
from bdl_assets.nets.fused.trainer import worth_sparsity
from bdl_assets_tests.nets.cases import WIDE, Case, assert_same_steps

ENGINE = FusedEngine(bfloat16=False)
SPARSE = {
    "width 83": Case(Network(83, 4), Recipe(7, 64, 0.001, dropout=0.05), networks=2),
    "width 141": Case(Network(141, 2), Recipe(4, 64, 0.001, dropout=0.3), rows=131),
    "no padding": Case(Network(96, 3, 16, 32), Recipe(4, 20, 0.001, "gaussian", 0.1, beta=0.5)),
    "classes": Case(Network(81, 3, 101, 99), Recipe(3, 140, 0.001, "categorical", 0.2), 150, 1),
    "four panels": Case(Network(301, 2), Recipe(3, 64, 0.0003, weight_decay=2.0), networks=1),
    "one row": Case(Network(97, 3), Recipe(3, 1, 0.001), rows=1),
    "short memory": Case(Network(83, 2), Recipe(7, 64, 0.001, adam_beta2=0.5), networks=1),
}


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_training_matches_the_reference(name):
    assert worth_sparsity(SPARSE[name].network)
    assert_same_steps(ENGINE, SPARSE[name])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.builds(Network, st.integers(1, 120), st.integers(0, 3), *[st.integers(1, 20)] * 2),
    st.integers(1, 150),
    st.integers(1, 150),
)
def test_sparse_training_matches_the_reference_at_any_size(network, batch_size, rows):
    case = Case(network, Recipe(3, batch_size, 0.001, dropout=0.1), rows, networks=1)
    with patch("bdl_assets.nets.fused.trainer.worth_sparsity", return_value=True):
        assert_same_steps(ENGINE, case)


def test_sorting_a_batch_keeps_rows_with_equal_inputs():
    case = replace(SPARSE["width 83"])
    case.examples.x.round(out=case.examples.x)
    assert_same_steps(ENGINE, case)


@pytest.mark.parametrize("spoiled", ["weights", "x", "y"])
def test_sparse_training_shows_a_nan_in_its_network_and_in_no_other(spoiled):
    clean, case = SPARSE["width 83"], replace(SPARSE["width 83"])
    x, y, source = case.examples.x, case.examples.y, case.examples.source[0]
    {"weights": case.weights[0], "x": x[source], "y": y[source]}[spoiled][5] = np.nan
    trained = case.train(ENGINE)
    assert np.isnan(trained[0, -1])
    assert_array_equal(trained[1], clean.train(ENGINE)[1])


@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("haswell", "+avx2,+fma", 8), ("generic", "", 4)]
)
def test_narrower_vectors_match_the_reference(cpu, features, lanes):
    if lanes >= target.LANES:
        pytest.skip(f"this CPU's own vectors have {target.LANES} lanes")
    script = f"""
from bdl_assets_tests.nets.cases import CASES, CHECKS, assert_same_steps
from bdl_assets_tests.nets.test_fused import ENGINE, SPARSE, target
from bdl_assets_tests.nets.test_differences import TABLES, assert_same_steps_on_differences
from bdl_assets.nets.fused import trainer
trainer.block_rows = lambda batch: 16 if batch <= 16 else 64  # one kernel fewer to compile
assert target.LANES == {lanes}
for case in CASES.values():
    for check in CHECKS if case.network.activation == "relu" else CHECKS[:1]:
        check(ENGINE, case)
for case in SPARSE.values():
    assert_same_steps(ENGINE, case)
for case in TABLES.values():
    assert_same_steps_on_differences(case)
"""
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=root, check=True)


@pytest.mark.parametrize("other", [FusedEngine(threads=3), FusedEngine(skip_idle=False)])
def test_neither_threads_nor_skipping_change_a_bit(other):
    for case in (WIDE, SPARSE["width 83"]):
        assert_array_equal(case.train(other), case.train(ENGINE))
    assert_array_equal(WIDE.predict(other), WIDE.predict(ENGINE))
    for actual, expected in zip(WIDE.gradient(other), WIDE.gradient(ENGINE), strict=True):
        assert_array_equal(actual, expected)


def test_a_prediction_does_not_depend_on_the_other_points():
    few = ENGINE.predict(WIDE.network, WIDE.weights, WIDE.x[:, ::50], WIDE.masks)
    assert_array_equal(few, WIDE.predict(ENGINE)[:, :, ::50])
