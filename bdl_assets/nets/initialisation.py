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
    layers = network.unflatten(weights)
    # Every network draws its own numbers, and then all are scaled together.
    biases = [np.empty(bias.shape) for _, bias in layers]
    for i, key in enumerate(keys.tolist()):
        rng = generator("weights", key)
        for (matrix, _), uniform in zip(layers, biases, strict=True):
            if scheme == "torch":
                bound = 1 / math.sqrt(matrix.shape[1])
                matrix[i] = rng.uniform(-bound, bound, matrix.shape[1:])
            else:
                rng.standard_normal(dtype=np.float32, out=matrix[i])
            rng.random(out=uniform[i])
    for (matrix, bias), uniform in zip(layers, biases, strict=True):
        _, fan_in, fan_out = matrix.shape
        if scheme != "torch":
            matrix *= math.sqrt(2 / (fan_in if scheme == "he" else fan_in + fan_out))
        bound = 1 / math.sqrt(fan_in)
        bias[:] = 2 * bound * uniform - bound
    return weights
