import pytest

from bdl_assets.nets.choice import choose_engine, gpu_available


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_available():
        pytest.skip("torch finds no CUDA device")


@pytest.fixture(
    params=["fused-cpu", "torch-cpu", pytest.param("torch-cuda", marks=pytest.mark.gpu)]
)
def engine(request):
    return choose_engine(*request.param.split("-"))
