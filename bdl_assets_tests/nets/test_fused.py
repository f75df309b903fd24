import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bdl_assets.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.fused import FusedEngine, target
from bdl_assets_tests.nets import cases
from bdl_assets_tests.nets.cases import CASES, Case

ENGINE = FusedEngine()
CHECKS = [cases.assert_same_outputs, cases.assert_same_gradients, cases.assert_same_steps]
WIDE = Case(Network(40, 6), Recipe(30, 64, 0.01, dropout=0.05), rows=600, networks=5)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", CASES)
def test_the_engine_matches_the_reference(name, check):
    check(ENGINE, CASES[name])


@pytest.mark.parametrize("seed", range(10))
def test_the_engine_matches_the_reference_at_random_sizes(seed):
    sizes = np.random.default_rng(seed).integers(1, [40, 4, 20, 20, 200, 200]).tolist()
    case = Case(Network(*sizes[:4]), Recipe(3, sizes[4], 0.003, dropout=0.1), rows=sizes[5])
    for check in CHECKS:
        check(ENGINE, case)


@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("haswell", "+avx2,+fma", 8), ("generic", "", 4)]
)
def test_narrower_vectors_match_the_reference(cpu, features, lanes):
    if lanes >= target.LANES:
        pytest.skip(f"this CPU's own vectors have {target.LANES} lanes")
    script = f"""
from bdl_assets_tests.nets.test_fused import CASES, CHECKS, ENGINE, target
assert target.LANES == {lanes}
for case in CASES.values():
    for check in CHECKS if case.network.activation == "relu" else CHECKS[:1]:
        check(ENGINE, case)
"""
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=root, check=True)


@pytest.mark.parametrize("other", [FusedEngine(threads=3), FusedEngine(skip_idle=False)])
def test_neither_threads_nor_skipping_change_a_bit(other):
    assert_array_equal(WIDE.train(other), WIDE.train(ENGINE))
    assert_array_equal(WIDE.predict(other), WIDE.predict(ENGINE))
    for actual, expected in zip(WIDE.gradient(other), WIDE.gradient(ENGINE), strict=True):
        assert_array_equal(actual, expected)


def test_one_engine_serves_several_threads():
    with ThreadPoolExecutor(4) as pool:
        for weights in pool.map(WIDE.train, [ENGINE] * 4):
            assert_array_equal(weights, WIDE.train(ENGINE))


def test_a_prediction_does_not_depend_on_the_other_points():
    few = ENGINE.predict(WIDE.network, WIDE.weights, WIDE.x[:, ::50], WIDE.masks)
    assert_array_equal(few, WIDE.predict(ENGINE)[:, :, ::50])


def test_a_nan_weight_shows_in_its_network_and_in_no_other():
    case = replace(WIDE)
    case.weights[0, 0] = np.nan
    for call in (Case.train, Case.predict, lambda case, engine: case.gradient(engine)[1]):
        result = call(case, ENGINE)
        assert np.isnan(result[0]).any()
        assert_array_equal(result[1:], call(WIDE, ENGINE)[1:])


def test_divergence_gives_non_finite_weights():
    assert not np.isfinite(replace(WIDE, recipe=Recipe(20, 64, 1e30)).train(ENGINE)).all()


def test_no_steps_change_nothing():
    assert_array_equal(replace(WIDE, recipe=Recipe(0, 64, 0.01)).train(ENGINE), WIDE.weights)


def test_training_leaves_its_inputs_and_denormals_as_they_were():
    case, fresh = replace(WIDE), replace(WIDE)
    case.weights.flags.writeable = False
    case.train(ENGINE)
    assert_array_equal(case.weights, fresh.weights)
    assert_array_equal(case.examples.x, fresh.examples.x)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": WIDE.weights[:, 1:]}, "weights has shape"),
        ({"keys": WIDE.keys[1:]}, "keys has shape"),
        ({"examples": replace(WIDE.examples, source=np.full(5, 2))}, "source"),
        ({"recipe": Recipe(1, 0, 0.01)}, "batch_size"),
        ({"recipe": Recipe(1, 1, 0.01, dropout=1.0)}, "dropout"),
        ({"recipe": Recipe(1, 1, 0.01, "gaussian")}, "two outputs"),
    ],
)
def test_what_does_not_fit_is_refused(change, message):
    case = replace(WIDE)
    vars(case).update(change)
    with pytest.raises(InputError, match=message):
        case.train(ENGINE)
