"""A network's mean output as a linear function of some of its weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples


@dataclass(frozen=True)
class Linearisation:
    network: Network
    last_layer: bool

    @property
    def free(self) -> Array:
        """Where, in the flat weights, those lie that the mean is linear in."""
        places = np.arange(self.network.parameters)
        if not self.last_layer:
            return places
        matrix, bias = self.network.unflatten(places)[-1]
        return np.append(matrix[:, 0], bias[0])

    def jacobian(self, weights: Array, x: Array, engine: Engine) -> Array:
        """Of one network: [parameter], [point, input] -> [point, free weight]."""
        if self.last_layer:
            return np.pad(self._features(weights, x, engine), [(0, 0), (0, 1)], constant_values=1)
        # The squared loss has the output's own gradient where the output is 1 above its target.
        targets = engine.predict(self.network, weights[None], x[None])[0, 0]
        targets[:, 0] -= 1
        rows = Examples(x[:, None], targets[:, None], np.arange(len(x)))
        return engine.gradient(self.network, np.tile(weights, (len(x), 1)), rows)[1]

    def input_gradient(self, weights: Array, moves: Array, x: Array, errors: Array) -> Array:
        """Of Σ errors [draw, point] × the linear models at moves [draw, free weight]; like x."""
        import torch  # for a second derivative, which no engine gives

        steps = np.zeros((len(moves), self.network.parameters), np.float32)
        steps[:, self.free] = moves
        activation = getattr(torch.nn.functional, self.network.activation)

        def mean(flat: Any, point: Any) -> Any:
            *hidden, (last_matrix, last_bias) = self.network.unflatten(flat)
            for matrix, bias in hidden:
                point = activation(point @ matrix + bias)
            return point @ last_matrix[:, 0] + last_bias[0]

        # Linear in the moves, so each point needs only their sum under its own errors.
        start, points, totals, moved = map(
            torch.tensor, (weights, x, errors.sum(axis=0), (errors.T @ steps).astype(np.float32))
        )

        def summed(point: Any, total: Any, move: Any) -> Any:
            slope, value = torch.func.grad_and_value(mean)(start, point)
            return total * value + slope @ move

        return torch.func.vmap(torch.func.grad(summed))(points, totals, moved).numpy()

    def _features(self, weights: Array, x: Array, engine: Engine) -> Array:
        """The last layer's inputs, from a network that ends in the identity."""
        units, outputs = self.network.layers[-1]
        below = weights[: -(units + 1) * outputs]
        bare = np.concatenate([below, np.eye(units + 1, units, dtype=np.float32).ravel()])
        return engine.predict(replace(self.network, outputs=units), bare[None], x[None])[0, 0]
