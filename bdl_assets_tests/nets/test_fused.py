import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from bdl_assets.nets.fused import FusedEngine, target
from bdl_assets_tests.nets.cases import WIDE

ENGINE = FusedEngine()


@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("haswell", "+avx2,+fma", 8), ("generic", "", 4)]
)
def test_narrower_vectors_match_the_reference(cpu, features, lanes):
    if lanes >= target.LANES:
        pytest.skip(f"this CPU's own vectors have {target.LANES} lanes")
    script = f"""
from bdl_assets_tests.nets.cases import CASES, CHECKS
from bdl_assets_tests.nets.test_fused import ENGINE, target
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


def test_a_prediction_does_not_depend_on_the_other_points():
    few = ENGINE.predict(WIDE.network, WIDE.weights, WIDE.x[:, ::50], WIDE.masks)
    assert_array_equal(few, WIDE.predict(ENGINE)[:, :, ::50])
