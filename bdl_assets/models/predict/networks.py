"""One recipe's networks, run in NumPy, so that predicting needs no engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.features import Features
from bdl_assets.nets.architecture import Network


def _sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # several times as fast as SciPy's


# Each activation, and its derivative.
_ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    "silu": (lambda z: z * _sigmoid(z), lambda z: _sigmoid(z) * (1 + z * _sigmoid(-z))),
    "tanh": (np.tanh, lambda z: 1 - np.square(np.tanh(z))),
}


def network_outputs(network: Network, weights: Array, x: Array) -> Array:
    """[member, row, output] for weights [member, parameter] and features x.

    How a matrix product rounds depends on its number of rows. So it is taken in float64 and
    rounded to float32, which leaves a row the same result in any company.
    """
    x = x.astype(float)
    outputs = [_before_activations(network, member, x)[-1] for member in weights]
    return np.array(outputs, np.float32).astype(float)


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
        outputs = network_outputs(self.network, weights, x[:, : len(self.features)])
        if self.features.exposure is None:
            return outputs
        return np.dstack([outputs, np.broadcast_to(x[:, -1], outputs.shape[:2])])

    def input_gradient(self, weights: Array, x: Array, slopes: Array) -> Array:
        """The gradient of Σ slopes × outputs in x, for one network's weights."""
        count, outputs = len(self.features), self.network.outputs
        gradient = input_gradient(self.network, weights, x[:, :count], slopes[:, :outputs])
        return np.hstack([gradient, slopes[:, outputs:]])
