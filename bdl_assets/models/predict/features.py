"""From a table's inputs to a network's features, such that no single cell moves a network far.

The smooth clip is RealMLP's (Holzmüller et al. 2024), and the piecewise-linear encoding is that of
Gorishniy et al. (2022).
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.disclosure import are_uneven, shared_weights, smoothed
from bdl_assets.tables.outliers import far_values

CLIP = 3.0  # in interquartile ranges
_LEAST_ROWS = 3  # that must differ from an input's usual value, or lie far from the others
_VALUES_AT_ONCE = 1_000_000
_CACHED_VALUES = 20_000  # which stay in the processor's second cache from one step to the next


@dataclass(frozen=True, kw_only=True)
class Features:
    """Each feature is one input, shifted, scaled, clipped and centred. Models save these fields."""

    source: Array  # [feature]: the index of its input
    origin: Array
    scale: Array
    mean: Array  # after clipping
    plain: int  # this many come first and are clipped smoothly; each later one is a bin's ramp
    gain: float  # the height of a ramp
    exposure: int | None = None  # an input that follows the features as it is, for no network

    @classmethod
    def learn(
        cls,
        inputs: Array,
        bins: int,
        gain: float,
        most: int,
        effects: Container[int] = (),
        exposure: int | None = None,
        weights: Array | None = None,
    ) -> Self:
        """`inputs` are [row, input]. An input with over two values also gets up to `bins` ramps.

        There are fewer bins if there would otherwise be over `most` features. A cluster of far
        values gets a ramp of its own in any case, since the clip hides how far they are.

        `effects` keep their units and get no ramps. Magnified, the small differences between the
        folds that gave them would tell a network its rows' own targets.
        """
        plain: list[tuple[int, float, float]] = []  # source, origin and scale
        curves: dict[int, Array] = {}
        far_ramps: list[tuple[int, float, float]] = []
        least_rows = max(1, min(_LEAST_ROWS, len(inputs) // 10))
        for index, column in enumerate(inputs.T):
            if index in effects:
                plain.append((index, 0.0, 1.0))
                continue
            far = far_values(column)
            if index == exposure or not len(values := smoothed(column[~far])):
                continue
            low, median, high = values[np.arange(1, 4) * len(values) // 4]
            unusual = np.abs(values[values != median] - median)
            if len(unusual) < least_rows:
                continue
            # An indicator has a scale of 1. Dividing by its deviation would magnify a rare one.
            scale = (high - low) or np.median(unusual)
            plain.append((index, median, scale))
            curves[index] = values
            for end in values[[0, -1]]:
                beyond = (column[far] - end)[(column[far] - end) * (end - median) > 0]
                if len(beyond) >= _LEAST_ROWS:
                    far_ramps.append((index, end, float(f"{np.median(beyond):.1g}")))
        ramps = _ramps(curves, bins)
        while ramps and len(plain) + len(ramps) > most:
            bins = bins * max(most - len(plain), 0) // len(ramps)
            ramps = _ramps(curves, bins)
        ramps += far_ramps
        # A network needs an input, even one that tells nothing. An exposure is scaled to nothing.
        plain = plain or [(0, 0.0, 1e300 if exposure == 0 else 1.0)]
        source, origin, scale = np.array(plain + ramps).T.copy()
        uncentred = cls(
            source=source.astype(np.int64),
            origin=origin,
            scale=scale,
            mean=np.zeros(len(source)),
            plain=len(plain),
            gain=gain,
        )
        step = max(1, len(inputs) * len(source) // (4 * _VALUES_AT_ONCE))
        sample = uncentred(inputs[::step])
        mean = sample.mean(axis=0, dtype=float)
        if are_uneven(weights):  # the mean stands in for a new category
            for index in np.unique(uncentred.source).tolist():
                own, shared = (
                    source == index,
                    shared_weights(inputs[::step, index], weights[::step]),
                )
                mean[own] = np.average(sample[:, own], axis=0, weights=shared)
        return replace(uncentred, mean=mean, exposure=exposure)

    def __len__(self) -> int:
        return len(self.source)

    def __call__(self, inputs: Array, rows: Array | None = None) -> Array:
        """The float32 features of these rows, or of all. An unknown input has its mean."""
        rows = np.arange(len(inputs)) if rows is None else rows
        features = np.empty((len(rows), len(self)), np.float32)
        step = max(1, _VALUES_AT_ONCE // len(self))
        for start in range(0, len(rows), step):
            features[start : start + step] = self._of(inputs[rows[start : start + step]])
        if self.exposure is None:
            return features
        return np.column_stack([features, inputs[rows, self.exposure]])

    def of(self, inputs: Array) -> Array:
        """The same for a few rows, in Fortran's order."""
        features = self._of(inputs)
        if self.exposure is None:
            return features
        return np.vstack([features.T, inputs[:, self.exposure]]).T

    @property
    def sources(self) -> Array:
        """The input behind each column that a call gives."""
        return self.source if self.exposure is None else np.r_[self.source, self.exposure]

    @np.errstate(over="ignore")
    def _of(self, inputs: Array) -> Array:
        by_input = np.ascontiguousarray(inputs.T, float)
        features = np.empty((len(self), len(inputs)), np.float32)
        step = 1 + _CACHED_VALUES // (1 + len(inputs))
        for start in range(0, len(self), step):
            some = slice(start, start + step)
            z = by_input[self.source[some]]
            z -= self.origin[some, None]
            z /= self.scale[some, None]
            plain, ramps = z[: (count := max(self.plain - start, 0))], z[count:]
            plain.clip(-1e6, 1e6, out=plain)
            plain /= np.sqrt(1 + np.square(plain / CLIP))
            ramps.clip(0, 1, out=ramps)
            ramps *= self.gain
            z -= self.mean[some, None]
            features[some] = z
        features[np.isnan(features)] = 0
        return features.T


def _ramps(curves: dict[int, Array], bins: int) -> list[tuple[int, float, float]]:
    ramps: list[tuple[int, float, float]] = []
    for index, values in curves.items():
        edges = np.unique(values[np.linspace(0, len(values) - 1, bins + 1).round().astype(int)])
        if len(edges) > 2:
            ramps += zip([index] * (len(edges) - 1), edges[:-1], np.diff(edges), strict=True)
    return ramps
