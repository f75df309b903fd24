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
        """The indices, in the flat weights, of those that are treated as uncertain."""
        indices = np.arange(self.network.parameters)
        if not self.last_layer:
            return indices
        matrix, bias = self.network.unflatten(indices)[-1]
        return np.append(matrix[:, 0], bias[0])

    def jacobian(self, weights: Array, x: Array, engine: Engine) -> Array:
        """One network's Jacobian: [parameter], [point, input] -> [point, free weight]."""
        if self.last_layer:
            return np.pad(self._features(weights, x, engine), [(0, 0), (0, 1)], constant_values=1)
        # With a residual of 1, the gradient of the squared loss is that of the output.
        targets = engine.predict(self.network, weights[None], x[None])[0, 0]
        targets[:, 0] -= 1
        rows = Examples(x[:, None], targets[:, None], np.arange(len(x)))
        return engine.gradient(self.network, np.tile(weights, (len(x), 1)), rows)[1]

    def input_gradient(self, weights: Array, offsets: Array, x: Array, errors: Array) -> Array:
        """The gradient in x of Σ errors × the linearised outputs.

        Errors are [draw, point], and the draws' offsets from `weights` are [draw, free weight].
        """
        import torch  # for a second derivative, which no engine gives

        full_offsets = np.zeros((len(offsets), self.network.parameters), np.float32)
        full_offsets[:, self.free] = offsets
        activation = getattr(torch.nn.functional, self.network.activation)

        def mean(flat: Any, point: Any) -> Any:
            *hidden, (last_matrix, last_bias) = self.network.unflatten(flat)
            for layer, (matrix, bias) in enumerate(hidden):
                point = self.network.hidden_values(layer, point, activation(point @ matrix + bias))
            return point @ last_matrix[:, 0] + last_bias[0]

        # The output is linear in the offsets, so each point needs only their error-weighted sum.
        start, points, totals, summed_offsets = map(
            torch.tensor,
            (weights, x, errors.sum(axis=0), (errors.T @ full_offsets).astype(np.float32)),
        )

        def objective(point: Any, total: Any, offset: Any) -> Any:
            gradient, value = torch.func.grad_and_value(mean)(start, point)
            return total * value + gradient @ offset

        return torch.func.vmap(torch.func.grad(objective))(points, totals, summed_offsets).numpy()

    def _features(self, weights: Array, x: Array, engine: Engine) -> Array:
        """The last layer's inputs, from a network that ends in the identity."""
        units, outputs = self.network.layers[-1]
        hidden_weights = weights[: -(units + 1) * outputs]
        feature_weights = np.concatenate(
            [hidden_weights, np.eye(units + 1, units, dtype=np.float32).ravel()]
        )
        return engine.predict(replace(self.network, outputs=units), feature_weights[None], x[None])[
            0, 0
        ]
