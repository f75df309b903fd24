"""The torch engine: networks of one architecture advance together, on the CPU or a GPU."""

from bdl_assets.nets.stacked.engine import TorchEngine

__all__ = ["TorchEngine"]
