"""Shared by all tests. GPU workers load it too, so its head imports only pytest."""

import gc
import os
import shutil
import sqlite3
import sys

import pytest

# The tests keep every core busy already, so threads and processes of their own would only wait.
for _name in ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
gc.set_threshold(100_000)  # or it would scan the libraries' millions of objects again and again

_LONG_FILES = (
    "operations/test_deployment.py",
    "operations/test_daemon.py",
    "tabular/test_commands.py",
    "bdl_assets_tests/test_foreign_files.py",
    "sweeps/test_first_screen.py",  # it waits for the first file, whose worker takes it on at once
    "operations/test_crashes.py",
    "operations/test_cluster.py",
    "operations/test_together.py",
    "sweeps/test_methods_study.py",
    "experiments/test_study.py",
    "store/test_care.py",
    "tabular/test_classifier.py",
    "bdl_assets_tests/test_released_formats.py",
    "sweeps/test_browser.py",
    "sweeps/test_tuning.py",
    "sweeps/test_baselines.py",
)


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BDL_WAREHOUSE", "BDL_SCHEDULER", "DAGSTER_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def _history_is_not_flushed():
    """Dagster waits for the disk after each event, which only a power cut would call for."""

    def unflushed(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = OFF")

    if sqlalchemy := sys.modules.get("sqlalchemy"):  # if a collected test has imported it
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", unflushed)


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
    """Left to the end, a long file would keep one core busy and the other idle."""
    places = {name: place for place, name in enumerate(_LONG_FILES)}
    items.sort(
        key=lambda item: places.get(f"{item.path.parent.name}/{item.path.name}", len(places))
    )
