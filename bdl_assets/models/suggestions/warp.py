"""A scale for results on which no long tail, and no failure, drowns the other differences."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads `stats` only when it is used

from bdl_assets.core.arrays import Array

_POWERS = np.linspace(0.1, 1.9, 19)  # between 0 and 2, every value can be turned back
_WIDE_GAP = 2  # times the range of all better results


@dataclass(frozen=True)
class Warp:
    """It narrows a gap, standardises, applies Yeo and Johnson's power, and standardises again."""

    before: tuple[float, float] = (0, 1)
    power: float = 1
    after: tuple[float, float] = (0, 1)
    gap: tuple[float, float, float] = (0, 1, 1)  # from its better end: to its other, and narrowed

    @classmethod
    def of(cls, y: Array, sign: int) -> Self:
        """`sign` is that of a better result."""
        if not len(y) or not np.ptp(y):
            return cls()
        y = _narrowed(y, *(gap := _gap_to_failures(y, sign)))
        z = (y - y.mean()) / y.std()
        power = max(_POWERS, key=lambda each: scipy.stats.yeojohnson_llf(each, z))
        z = scipy.stats.yeojohnson(z, power)
        return cls((y.mean(), y.std()), power, (z.mean(), z.std()), gap)

    def __call__(self, y: Array) -> Array:
        z = (_narrowed(y, *self.gap) - self.before[0]) / self.before[1]
        return (scipy.stats.yeojohnson(z, self.power) - self.after[0]) / self.after[1]

    def undone(self, z: Array) -> Array:
        z = self.after[0] + self.after[1] * z
        powers = np.where(z > 0, self.power, 2 - self.power)
        z = np.sign(z) * np.expm1(np.log1p(powers * np.abs(z)) / powers)
        start, wide, narrow = self.gap
        return _narrowed(self.before[0] + self.before[1] * z, start, narrow, wide)


def _gap_to_failures(y: Array, sign: int) -> tuple[float, float, float]:
    """The gap in the worse half that sets off results such as a −999 for a failure, if any does."""
    gains = np.sort(sign * y)
    gaps, ranges = (each[: len(y) // 2] for each in (np.diff(gains), gains[-1] - gains[1:]))
    if not len(wide := np.flatnonzero((gaps > _WIDE_GAP * ranges) & (ranges > 0))):
        return Warp.gap
    better = gains[wide[-1] + 1 :]
    return sign * better[0], -sign * (better[0] - gains[0]), -sign * better.std()


def _narrowed(y: Array, start: float, length: float, new_length: float) -> Array:
    """The stretch of this signed length from `start` gets the new one. What lies beyond follows."""
    if length == new_length:
        return y
    within = (y - start).clip(min(length, 0), max(length, 0))
    return y - within + within * (new_length / length)
