"""Choosing an engine by name and device."""

import logging
import re
from functools import cache
from importlib.metadata import version

from bdl_assets.core.errors import InputError
from bdl_assets.nets.engine import Engine

ENGINES = ("auto", "fused", "torch")
_DEVICE = re.compile(r"auto|cpu|cuda(:(0|[1-9][0-9]{0,2}))?")


def gpu_count() -> int:
    if version("torch").endswith("+cpu"):  # importing torch takes seconds
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def is_gpu(device: str) -> bool:
    return device.startswith("cuda")


def check_names(engine: str, device: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"{engine!r} is not an engine. Choose from {', '.join(ENGINES)}.")
    if not _DEVICE.fullmatch(device):
        raise InputError(
            f"{device!r} is not a device. Choose auto, cpu, cuda, or a card such as cuda:1."
        )
    if is_gpu(device) and engine == "fused":
        raise InputError("The fused engine runs only on the CPU. For cuda, use the torch engine.")


def check_choice(engine: str, device: str) -> None:
    check_names(engine, device)
    if not is_gpu(device):
        return
    if not (cards := gpu_count()):
        raise InputError(
            f"The device is {device}, but torch {version('torch')} finds no GPU. "
            "Use the device cpu, or install a CUDA build of torch on a machine with a GPU."
        )
    if int(device.partition(":")[2] or 0) >= cards:
        raise InputError(f"The device is {device}, but the last card is cuda:{cards - 1}.")
    if fault := _fault_of(device):
        raise InputError(
            f"The device {device} cannot be used: {fault}. Use the device cpu, or install a build"
            " of torch that supports this card."
        )


def choose_engine(engine: str = "auto", device: str = "auto") -> Engine:
    """The device `auto` is the CPU here. `work.runner` moves to a GPU what is faster there."""
    check_choice(engine, device)
    if engine == "torch" or is_gpu(device):
        from bdl_assets.nets.stacked import TorchEngine

        return TorchEngine(device if is_gpu(device) else "cpu")
    return cpu_engine()


def cpu_engine() -> Engine:
    import numba  # slow to import

    if numba.config.DISABLE_JIT:
        raise InputError(
            "NUMBA_DISABLE_JIT is set, and training cannot run without Numba's compiler, since its"
            " kernels are vector instructions. Set NUMBA_DISABLE_JIT=0 for this process."
        )
    from bdl_assets.nets.fused import FusedEngine

    return FusedEngine()


@cache
def working_gpu() -> Engine | None:
    """The engine of the first card, if there is one and it works. If it fails, this says why."""
    if not gpu_count():
        return None
    if fault := _fault_of("cuda"):
        logging.getLogger(__name__).warning(f"The GPU is not used, because {fault}.")
        return None
    return choose_engine("torch", "cuda")


def _fault_of(device: str) -> str | None:
    from bdl_assets.nets.stacked.trust import fault_of

    return fault_of(device)
