"""Shared by all tests. GPU workers load it too, so it imports only pytest."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BDL_WAREHOUSE", "DAGSTER_HOME"):
            patch.delenv(name, raising=False)
        yield
