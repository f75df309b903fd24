import pytest

from bdl_assets.nets.choice import choose_engine, gpu_count
from bdl_assets.nets.fused import FusedEngine


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_count():
        pytest.skip("torch finds no CUDA device")


@pytest.fixture(
    params=["fused-cpu", "torch-cpu", pytest.param("torch-cuda", marks=pytest.mark.gpu)]
)
def engine(request):
    if request.param == "fused-cpu":
        return FusedEngine(bfloat16=False)  # bfloat16 has tests and tolerances of its own
    return choose_engine(*request.param.split("-"))
