"""One recipe's networks, run in NumPy, so that predicting needs no engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.process_state import ONE_BLAS_THREAD
from bdl_assets.models.predict.features import Features
from bdl_assets.nets.architecture import Network

_BLOCK = 16  # rows. In a larger block, OpenBLAS with AVX2 rounds the last ones in another way
_CACHED_VALUES = 60_000  # of a layer, which then stay in the processor's second cache


def _sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # several times as fast as SciPy's


# Each activation, and its derivative.
_ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    "silu": (lambda z: z * _sigmoid(z), lambda z: _sigmoid(z) * (1 + z * _sigmoid(-z))),
    "tanh": (np.tanh, lambda z: 1 - np.square(np.tanh(z))),
}


class StackedNetworks:
    """Networks of one shape, of which each layer is one product in float32.

    How a product rounds depends on its shape. So rows always go in blocks of one size, which leaves
    a row the same result in any company.
    """

    def __init__(self, network: Network, weights: Array) -> None:
        """`weights` are [member, parameter]."""
        self._network, self._members, self._layers = network, len(weights), []
        for layer, (matrix, bias) in enumerate(network.unflatten(weights.astype(np.float32))):
            # SiLU is h / (−1 − exp h) for h = −z, so its layers give the negative.
            factor = -1 if network.activation == "silu" and layer < network.depth else 1
            matrix = np.ascontiguousarray(matrix.swapaxes(1, 2)) * factor
            self._layers.append((matrix, factor * bias[..., None]))

    @ONE_BLAS_THREAD  # in such small products, threads would mostly wait for each other
    @np.errstate(over="ignore", under="ignore")  # SiLU's limits are right
    def __call__(self, x: Array) -> Array:
        """[member, row, output] for features x. The rows lie next to each other in memory."""
        (rows, features), network = x.shape, self._network
        count = -(-rows // _BLOCK)
        padded = np.zeros((features, count * _BLOCK), np.float32)
        padded[:, :rows] = x.T
        blocks = padded.reshape(features, count, _BLOCK).swapaxes(0, 1)
        outputs = np.empty((self._members, network.outputs, count, _BLOCK))
        step = max(1, _CACHED_VALUES // (self._members * network.width * _BLOCK))
        biases = [bias.repeat(_BLOCK, axis=2) for _, bias in self._layers]  # which adds faster
        for start in range(0, count, step):
            found = self._of_blocks(blocks[start : start + step], biases)
            outputs[:, :, start : start + step] = found.transpose(1, 2, 0, 3)
        by_output = outputs.reshape(self._members, network.outputs, count * _BLOCK)
        return by_output[..., :rows].swapaxes(1, 2)

    def _of_blocks(self, x: Array, biases: list[Array]) -> Array:
        """From [block, feature, row] to [block, member, output, row]."""
        network, first = self._network, self._layers[0][0]
        z = (first.reshape(-1, x.shape[1]) @ x).reshape(len(x), *biases[0].shape)
        z += biases[0]
        for layer, (matrix, _) in enumerate(self._layers[1:]):
            x = network.hidden_values(layer, x, self._activated(z))
            z = matrix @ x
            z += biases[layer + 1]
        return z

    def _activated(self, z: Array) -> Array:
        if self._network.activation == "relu":
            return z.clip(0, np.inf, out=z)  # thrice as fast as `maximum` with a scalar
        if self._network.activation == "tanh":
            return np.tanh(z, out=z)
        divisor = np.exp(z)  # with AVX2, twice as fast as `tanh`
        return np.divide(z, np.subtract(-1, divisor, out=divisor), out=z)


def network_outputs(network: Network, weights: Array, x: Array) -> Array:
    """[member, row, output] for weights [member, parameter] and features x."""
    return StackedNetworks(network, weights)(x)


def input_gradient(network: Network, weights: Array, x: Array, errors: Array) -> Array:
    """The gradient of Σ errors × outputs in x, for one network's weights."""
    derivative = _ACTIVATIONS[network.activation][1]
    matrices = [matrix for matrix, _ in network.unflatten(weights)]
    hidden = _before_activations(network, weights, x.astype(float))[:-1]
    errors = errors @ matrices[-1].T
    for layer in reversed(range(network.depth)):
        below = errors * derivative(hidden[layer]) @ matrices[layer].T
        errors = errors + network.branch_scale * below if network.skips(layer) else below
    return errors


def _before_activations(network: Network, weights: Array, x: Array) -> list[Array]:
    activation, layers = _ACTIVATIONS[network.activation][0], list[Array]()
    for layer, (matrix, bias) in enumerate(network.unflatten(weights)):
        if layer:
            x = network.hidden_values(layer - 1, x, activation(layers[-1]))
        layers.append(x @ matrix + bias)
    return layers


@dataclass(frozen=True, kw_only=True)
class Component:
    """A recipe's part in a mixture. Models save these fields."""

    name: str
    features: Features
    head: Any  # one of `heads`, as the task chose it
    network: Network
    weights: Array  # [fold, member, parameter]; empty until they are trained
    share: float = 1.0
    calibration: Any = None  # the task's

    def outputs(self, weights: Array, x: Array) -> Array:
        """An exposure follows the features in x, and then the outputs too."""
        return self._through(StackedNetworks(self.network, weights), x)

    def outputs_by_fold(self, inputs: Array) -> Array:
        """Those of all its networks, [fold, member, row, output]."""
        outputs = self._through(self._stack, self.features.of(inputs))
        return outputs.reshape(*self.weights.shape[:2], *outputs.shape[1:])

    @cached_property
    def _stack(self) -> StackedNetworks:
        return StackedNetworks(self.network, np.concatenate(self.weights))

    def _through(self, stack: StackedNetworks, x: Array) -> Array:
        outputs = stack(x[:, : len(self.features)])
        if self.features.exposure is None:
            return outputs
        return np.dstack([outputs, np.broadcast_to(x[:, -1], outputs.shape[:2])])

    def input_gradient(self, weights: Array, x: Array, slopes: Array) -> Array:
        """The gradient of Σ slopes × outputs in x, for one network's weights."""
        count, outputs = len(self.features), self.network.outputs
        gradient = input_gradient(self.network, weights, x[:, :count], slopes[:, :outputs])
        return np.hstack([gradient, slopes[:, outputs:]])
