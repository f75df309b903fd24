"""From the networks' outputs to each component's quantiles, as in `models.predict.heads`.

Components with one kind of head are computed together, since each node costs a microsecond.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.models.formats.onnx.networks import Pooling
from bdl_assets.models.formats.onnx.quantiles import MIDDLE
from bdl_assets.models.predict.heads import BIN_EDGES, ERROR_SHAPE, LOG_VARIANCES, GaussianHead
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.quantiles import KNOTS, LEVELS


def head_kind(component: Component) -> str:
    if not isinstance(head := component.head, GaussianHead):
        return "histogram"
    return "knee" if head.knee else "plain" if head.shift is None else "logarithm"


def raw_quantiles(components: Sequence[Component], outputs: Sequence[Tensor]) -> Tensor:
    """[component, row, knot], before any calibration. The components are sorted by `head_kind`."""
    histograms = sum(head_kind(each) == "histogram" for each in components)
    groups = (_of_histograms, slice(histograms)), (_of_gaussians, slice(histograms, None))
    return concat(
        [
            function(components[group], concat(outputs[group]).cast(float))
            for function, group in groups
            if components[group]
        ]
    )


def centres(component: Component, outputs: Tensor) -> Tensor:
    """Each network's own prediction, [network, row, 1]."""
    if head_kind(component) == "histogram":
        return outputs.cast(float).op("Softmax") @ component.head.middles[:, None]
    return _restored([component], outputs[:, :, :1].cast(float))


def disagreement(components: Sequence[Component], centres: Iterable[Tensor]) -> Tensor:
    """The variance of the networks' own predictions, [row, 1]."""
    parts = []
    for component, own in zip(components, centres, strict=True):
        count = math.prod(component.weights.shape[:2])
        parts.append((own - own.mean(0)).square() * (component.share / max(count - 1, 1)))
    return concat(parts).sum(0, keep=False)


def _fields(components: Sequence[Component], name: str) -> Array:
    return np.array([getattr(each.head, name) for each in components], float)[:, None, None]


def _of_gaussians(components: Sequence[Component], outputs: Tensor) -> Tensor:
    pooling = Pooling.of([each.weights for each in components])
    mean, spread = pooling.moments(outputs.take(0, 2))
    noise = pooling.folds @ outputs.take(1, 2).clip(*LOG_VARIANCES).exp()
    factor, least = (
        _fields(components, name)[pooling.components.argmax(axis=0), 0]
        for name in ("spread_factor", "least_variance")
    )
    deviation = (pooling.components / 2 @ (noise + factor * spread + least).log()).exp()
    z = (pooling.components @ mean)[:, :, None] + deviation[:, :, None] * ERROR_SHAPE
    kinds = list(map(head_kind, components))
    groups = [[c for c in components if head_kind(c) == kind] for kind in dict.fromkeys(kinds)]
    return concat(list(map(_restored, groups, z.split(list(map(len, groups))))))


def _restored(components: Sequence[Component], z: Tensor) -> Tensor:
    """The components have one kind of head, and z is [component, row, value]."""
    kind, largest = head_kind(components[0]), _fields(components, "largest")
    transformed = _fields(components, "mean") + _fields(components, "std") * z
    if kind == "plain":
        return transformed
    if kind == "logarithm":
        shift = _fields(components, "shift")
        inside = transformed.minimum(np.log(largest + shift))
        return inside.exp() * (1 + transformed - inside) - shift
    centre, scale, least = np.moveaxis(_fields(components, "knee"), -1, 0)
    low, high = (np.arcsinh((end - centre) / scale) for end in (least, largest))
    inside = transformed.maximum(low).minimum(high)
    up, down = inside.exp(), (0 - inside).exp()
    return centre + scale / 2 * (up - down + (up + down) * (transformed - inside))


def _of_histograms(components: Sequence[Component], outputs: Tensor) -> Tensor:
    pooling = Pooling.of([each.weights for each in components])
    masses = pooling.logarithms(outputs, 1e-12).op("Softmax")
    below = masses.op("CumSum", -1, exclusive=1)
    passed = ((LEVELS[:, None] - below[:, :, None]) / masses[:, :, None]).clip(0, 1)
    ranks = (passed * np.diff(BIN_EDGES)).sum(keep=False).clip(LEVELS[0], LEVELS[-1])
    logits = (ranks / (1 - ranks)).log()
    # The knots are the hyperbolic sines of even steps.
    steps = logits.cast(np.float32).op("Asinh") / np.arcsinh(KNOTS[MIDDLE + 1]) + MIDDLE
    left = steps.cast(np.int64).clip(0, len(KNOTS) - 2)
    marginals: Any = np.array([each.head.marginal for each in components])
    slopes = np.diff(marginals, append=0) / np.diff(KNOTS, append=np.inf)
    at = left + len(KNOTS) * np.arange(len(components))[:, None, None]
    low, slope = (logits.like(each.ravel()).take(at) for each in (marginals, slopes))
    return low + slope * (logits - logits.like(KNOTS).take(left))
