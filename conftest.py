"""Shared by all tests. GPU workers load it too, so its head imports only pytest."""

import gc
import os
import shutil

import pytest

# The tests keep every core busy already, so threads and processes of their own would only wait.
for _name in ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
gc.set_threshold(100_000)  # or it would scan the libraries' millions of objects again and again


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BDL_WAREHOUSE", "BDL_SCHEDULER", "DAGSTER_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def _computed(tmp_path_factory):
    from bdl_assets_tests.studies import compute, small_study

    folder = tmp_path_factory.mktemp("computed") / "it's a warehouse [1] é"
    assert compute(small_study(), folder) == 8
    return folder


@pytest.fixture
def computed(_computed, tmp_path):
    """The test's own copy of a warehouse in which `small_study()` is trained and scored."""
    return shutil.copytree(_computed, tmp_path / _computed.name)


def pytest_collection_finish():
    gc.freeze()  # what is imported by now stays, so no full collection need look at it


def pytest_collection_modifyitems(items):
    """Tests with real processes are few and long. Left to the end, they would idle a core."""
    items.sort(key=lambda item: item.path.parent.name != "operations")
