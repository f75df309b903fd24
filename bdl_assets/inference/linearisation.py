"""A network's mean output as a linear function of some of its weights."""

from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.arrays import Array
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

    def _features(self, weights: Array, x: Array, engine: Engine) -> Array:
        """The last layer's inputs, from a network that ends in the identity."""
        units, outputs = self.network.layers[-1]
        below = weights[: -(units + 1) * outputs]
        bare = np.concatenate([below, np.eye(units + 1, units, dtype=np.float32).ravel()])
        return engine.predict(replace(self.network, outputs=units), bare[None], x[None])[0, 0]
