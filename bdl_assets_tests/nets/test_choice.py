import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.nets import choice
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.stacked import TorchEngine


@pytest.mark.parametrize(
    ("engine", "device", "gpu", "expected"),
    [
        ("auto", "auto", False, FusedEngine()),
        ("auto", "auto", True, TorchEngine("cuda")),
        ("auto", "cpu", True, FusedEngine()),
        ("auto", "cuda", True, TorchEngine("cuda")),
        ("fused", "auto", True, FusedEngine()),
        ("torch", "auto", False, TorchEngine("cpu")),
        ("torch", "auto", True, TorchEngine("cuda")),
        ("torch", "cpu", True, TorchEngine("cpu")),
    ],
)
def test_a_gpu_is_used_unless_the_choice_rules_it_out(engine, device, gpu, expected, monkeypatch):
    monkeypatch.setattr(choice, "gpu_available", lambda: gpu)
    assert choice.choose_engine(engine, device) == expected


@pytest.mark.parametrize(
    ("engine", "device", "gpu", "message"),
    [
        ("auto", "cuda", False, "finds no GPU"),
        ("torch", "cuda", False, "finds no GPU"),
        ("fused", "cuda", True, "only on the CPU"),
        ("jax", "cpu", True, "not an engine"),
        ("auto", "tpu", True, "not a device"),
    ],
)
def test_an_impossible_choice_is_refused(engine, device, gpu, message, monkeypatch):
    monkeypatch.setattr(choice, "gpu_available", lambda: gpu)
    with pytest.raises(InputError, match=message):
        choice.check_choice(engine, device)
