"""The features and networks of all components, as in `models.predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx.graph import Tensor
from bdl_assets.models.predict.features import CLIP
from bdl_assets.models.predict.networks import Component
from bdl_assets.nets.architecture import Network

_ACTIVATIONS = {
    "relu": lambda z: z.op("Relu"),
    "silu": lambda z: z * z.op("Sigmoid"),
    "tanh": lambda z: z.op("Tanh"),
}


def component_outputs(components: Sequence[Component], inputs: Tensor) -> list[Tensor]:
    """Each one's outputs, [network, row, output], in float32."""
    features = [each.features for each in components]
    source, origin, scale, mean = (
        np.concatenate([getattr(each, name) for each in features])
        for name in ("source", "origin", "scale", "mean")
    )
    is_plain = np.concatenate([np.arange(len(each)) < each.plain for each in features])
    gain = np.concatenate([np.full(len(each), each.gain) for each in features])
    z = (inputs.take(source, 1) - origin) / scale
    clipped = z.maximum(np.where(is_plain, -1e6, 0)).minimum(np.where(is_plain, 1e6, 1))
    clipped = clipped / (1 + (clipped * (is_plain / CLIP)).square()).sqrt()
    x = (clipped * np.where(is_plain, 1, gain) - mean).mask(z.is_nan(), 0)
    parts = x.cast(np.float32).split(list(map(len, features)), 1)
    pairs = zip(components, parts, strict=True)
    return [stacked_outputs(each.network, each.weights, part) for each, part in pairs]


def stacked_outputs(network: Network, weights: Array, x: Tensor) -> Tensor:
    """One product a layer for all weights [fold, member, parameter]."""
    z = x
    for layer, (matrix, bias) in enumerate(network.unflatten(np.concatenate(weights))):
        if layer:
            x = network.hidden_values(layer - 1, x, _ACTIVATIONS[network.activation](z))
        z = x @ matrix + bias[:, None]
    return z


@dataclass(frozen=True)
class Pooling:
    """Matrices that average the networks of several components."""

    folds: Array  # [fold of any component, network]
    components: Array  # [component, fold of any component]

    @classmethod
    def of(cls, weights: Sequence[Array]) -> Self:
        """From each component's weights, [fold, member, parameter]."""
        shapes = [each.shape[:2] for each in weights]
        by_fold = (np.full(members, 1 / members) for folds, members in shapes for _ in range(folds))
        return cls(block_diag(*by_fold), block_diag(*(np.full(n, 1 / n) for n, _ in shapes)))

    def moments(self, means: Tensor) -> tuple[Tensor, Tensor]:
        """From [network, row] to the mean and the variance in each fold, [fold, row]."""
        mean = self.folds @ means
        return mean, self.folds @ (means - mean.take(self.folds.argmax(axis=0))).square()

    def logarithms(self, logits: Tensor, least: float) -> Tensor:
        """From [network, row, class] to the mean of the folds' log probabilities."""
        probabilities = logits.op("Softmax").reshape(0, -1)
        pooled = self.components @ (self.folds @ probabilities + least).log()
        return pooled.reshape(0, -1, logits.size(2))
