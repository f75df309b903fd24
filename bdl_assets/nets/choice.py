"""Choosing an engine by name and device."""

from importlib.metadata import version

from bdl_assets.core.errors import InputError
from bdl_assets.nets.engine import Engine

ENGINES = ("auto", "fused", "torch")
DEVICES = ("auto", "cpu", "cuda")


def gpu_available() -> bool:
    if version("torch").endswith("+cpu"):  # importing torch takes seconds
        return False
    import torch

    return torch.cuda.is_available()


def check_names(engine: str, device: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"{engine!r} is not an engine. Choose from {', '.join(ENGINES)}.")
    if device not in DEVICES:
        raise InputError(f"{device!r} is not a device. Choose from {', '.join(DEVICES)}.")
    if device == "cuda" and engine == "fused":
        raise InputError("The fused engine runs only on the CPU. For cuda, use the torch engine.")


def check_choice(engine: str, device: str) -> None:
    check_names(engine, device)
    if device == "cuda" and not gpu_available():
        raise InputError(
            f"The device is cuda, but torch {version('torch')} finds no GPU. "
            "Use the device cpu, or install a CUDA build of torch on a machine with a GPU."
        )


def choose_engine(engine: str = "auto", device: str = "auto") -> Engine:
    """With `auto`, the torch engine if there is a GPU, and otherwise the fused engine."""
    check_choice(engine, device)
    if device == "auto":
        device = "cuda" if engine != "fused" and gpu_available() else "cpu"
    if engine == "torch" or device == "cuda":
        from bdl_assets.nets.stacked import TorchEngine

        return TorchEngine(device)
    from bdl_assets.nets.fused import FusedEngine

    return FusedEngine()
