"""How far a row lies from what a model has seen, and how much its errors grow by that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.tables.disclosure import LEAST_ROWS, smoothed
from bdl_assets.tables.outliers import lone_values

# A hole is this wide, in spreads of its column, and this many times the spacing on either side.
_HOLE_WIDTH, _HOLE_SPACINGS, _NEIGHBOURS = 0.06, 10, 10
_GRID = 0.01  # in spreads. A hole's ends are rounded inwards to it
_FLAGGED = 0.02  # the distance from which a row in a hole is said to be outside the data
DISTANCE_UNIT = 0.2  # the distance at which the variance has grown by `growth`


@dataclass(frozen=True, kw_only=True)
class Reach:
    """The stretches of one input that had rows. Models save these fields."""

    input: int
    is_time: bool
    spread: float  # the unit of distances
    gaps: Array  # [gap, (start, end)]: before the first stretch, between two, and after the last
    growth: float = 0.0  # of the variance, as a multiple of a row's own

    @classmethod
    def of(cls, input: int, values: Array, is_time: bool, spread: float | None = None) -> Self:
        known = np.sort(values[~np.isnan(values) & ~lone_values(values)])
        curve = smoothed(known)
        spread = spread or float(np.ptp(np.quantile(curve, [0.05, 0.95])) or np.ptp(curve) or 1)
        # Rounded outwards, the last date would pass the first forecasts off as seen.
        high = curve[-min(3, len(curve))] if is_time else curve[-1]
        gaps = [(-np.inf, curve[0]), *_holes(known, spread), (high, np.inf)]
        return cls(input=input, is_time=is_time, spread=spread, gaps=np.array(gaps))

    def distances(self, inputs: Array) -> Array:
        """To the nearest stretch, in spreads."""
        x = inputs[:, self.input]
        inside = np.minimum(x - self.gaps[:, :1], self.gaps[:, 1:] - x)
        return np.fmax.reduce(inside, axis=0, initial=0) / self.spread

    def in_hole(self, inputs: Array) -> Array:
        x = inputs[:, self.input]
        return (self.distances(inputs) > _FLAGGED) & (x > self.gaps[0, 1]) & (x < self.gaps[-1, 0])

    def shape(self, inputs: Array) -> Array:
        """How the added variance depends on the distance. It is 1 at `DISTANCE_UNIT`.

        It grows in proportion, as a random walk's does. In time, the first step already loses the
        neighbours that a random fold had on both sides.
        """
        u = np.minimum(self.distances(inputs) / DISTANCE_UNIT, 1e3)
        return (np.sqrt(u) + u) / 2 if self.is_time else u


def _holes(known: Array, spread: float) -> list[tuple[float, float]]:
    holes, step = [], 10 ** np.floor(np.log10(_GRID * spread))
    for at in np.flatnonzero(np.diff(known) > _HOLE_WIDTH * spread):
        if LEAST_ROWS <= at + 1 <= len(known) - LEAST_ROWS:
            before, after = known[max(at - _NEIGHBOURS, 0) : at + 1], known[at + 1 :][:_NEIGHBOURS]
            spacing = (np.ptp(before) + np.ptp(after)) / (len(before) + len(after) - 2)
            if known[at + 1] - known[at] > _HOLE_SPACINGS * spacing:
                holes.append((np.ceil(known[at] / step) * step, known[at + 1] // step * step))
    return holes


def widening(reaches: Sequence[Reach], inputs: Array) -> Array:
    """The factor on each row's deviation. Inputs often move together, so the worst one counts."""
    added = [reach.growth * reach.shape(inputs) for reach in reaches if reach.growth]
    return np.sqrt(1 + np.max([np.zeros(len(inputs)), *added], axis=0))
