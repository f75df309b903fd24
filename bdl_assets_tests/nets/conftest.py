import pytest

from bdl_assets.nets.choice import gpu_available


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_available():
        pytest.skip("torch finds no CUDA device")
