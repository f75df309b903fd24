"""The Gaussian prior on the weights, whose scale is given or learnt.

A learnt prior has one scale for each block: a layer's matrix, or its biases. Each 1/scale² has a
Gamma hyperprior (Neal 1996), which keeps the scale of a small block from falling to zero.
"""

from dataclasses import dataclass
from typing import Final, Literal

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference.settings import setting
from bdl_assets.nets.architecture import Network

LEARNT: Final = "learnt"
SCALE_SHAPE, SCALE_RATE = 0.5, 0.5  # the hyperprior counts for one weight, at a scale of 1
SCALE_BOUNDS = {"ge": 1e-3, "le": 1e3}
PriorScale = float | Literal["learnt"]


@dataclass(frozen=True)
class PriorConfig:
    prior_scale: PriorScale = setting(1.0, **SCALE_BOUNDS)  # noqa: RUF009

    @property
    def learns_prior(self) -> bool:
        return self.prior_scale == LEARNT


def prior_variance(network: Network, scale: PriorScale) -> Array:
    """He's variances, which keep the prior functions' scale the same at any width and depth.

    A learnt scale starts at 1.
    """
    square = 1.0 if scale == LEARNT else scale**2
    variance = np.empty(network.parameters, np.float32)
    for block, fan_in in network.blocks(variance):
        block[:] = 2 * square / fan_in if fan_in else square
    return variance


class Blocks:
    """The sets of weights that share a learnt scale."""

    def __init__(self, network: Network) -> None:
        self.unit_variance = prior_variance(network, 1.0)
        self.sizes = np.array([len(block) for block, _ in network.blocks(self.unit_variance)])

    def sums(self, values: Array) -> Array:
        """[..., parameter] -> [..., block]"""
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes, axis=-1, dtype=np.float64)

    def rates(self, weights: Array) -> Array:
        """The rate of the Gamma posterior of each block's 1/scale², given the weights."""
        return SCALE_RATE + self.sums(np.square(weights) / self.unit_variance) / 2

    def variance(self, squared_scales: Array) -> Array:
        """[..., block] -> [..., parameter]"""
        return self.unit_variance * np.repeat(squared_scales, self.sizes, -1).astype(np.float32)
