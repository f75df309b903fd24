"""Choosing an engine by name and device."""

from bdl_assets.errors import InputError
from bdl_assets.nets.engine import Engine

ENGINES = ("auto", "fused", "torch")
DEVICES = ("auto", "cpu", "cuda")


def check_choice(engine: str, device: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"{engine!r} is not an engine. Choose from {', '.join(ENGINES)}.")
    if device not in DEVICES:
        raise InputError(f"{device!r} is not a device. Choose from {', '.join(DEVICES)}.")


def choose_engine(engine: str = "auto", device: str = "auto") -> Engine:
    check_choice(engine, device)
    from bdl_assets.nets.fused import FusedEngine

    return FusedEngine()
