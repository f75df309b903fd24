"""Shared by all tests. GPU workers load it too, so it imports only pytest."""

from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BDL_WAREHOUSE", "BDL_SCHEDULER", "DAGSTER_HOME"):
            patch.delenv(name, raising=False)
        if find_spec("duckdb"):  # the tests keep every core busy already
            patch.setattr("bdl_assets.reporting.processes.MAX_PROCESSES", 1)
        yield


def pytest_collection_modifyitems(items):
    """Tests with real processes are few and long. Left to the end, they would idle a core."""
    items.sort(key=lambda item: item.path.parent.name != "operations")
