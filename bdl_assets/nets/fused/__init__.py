"""The CPU engine: a network's whole training loop is one compiled call."""

from bdl_assets.nets.fused.engine import FusedEngine

__all__ = ["FusedEngine"]
