"""Initial weights."""

import math
from typing import Literal

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.nets.architecture import Network

Initialisation = Literal["he", "glorot", "torch"]


def initial_weights(network: Network, keys: Array, scheme: Initialisation = "he") -> Array:
    """[network] -> [network, parameter].

    Biases are uniform within 1/√fan_in under every scheme: with zeros, all the kinks of a
    one-input network would start at the origin.
    """
    weights = np.empty((len(keys), network.parameters), np.float32)
    for row, key in zip(weights, keys, strict=True):
        rng = generator("weights", int(key))
        for matrix, bias in network.unflatten(row):
            fan_in, fan_out = matrix.shape
            bound = 1 / math.sqrt(fan_in)
            if scheme == "torch":
                matrix[:] = rng.uniform(-bound, bound, matrix.shape)
            else:
                rng.standard_normal(dtype=np.float32, out=matrix)
                matrix *= math.sqrt(2 / (fan_in if scheme == "he" else fan_in + fan_out))
            bias[:] = rng.uniform(-bound, bound, fan_out)
    return weights
