"""Moving inputs a little: at most so far along each axis, and never out of their box."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array

_TRAVEL = 2.5  # radii in a whole path: enough to cross the ball (Madry et al. 2018)


@dataclass(frozen=True)
class Box:
    """Where inputs can lie, and the length that one unit of a radius has there."""

    low: Array | float = -math.inf
    high: Array | float = math.inf
    unit: Array | float = 1.0


@dataclass(frozen=True)
class Ball:
    """Of the maximum norm, about each of some points, and cut to their box."""

    low: Array
    high: Array
    radius: Array | float

    @classmethod
    def about(cls, x: Array, radius: Array | float, box: Box) -> Self:
        reach = radius * box.unit
        # A point that starts outside the box may stay there, and go no further out.
        low, high = np.minimum(box.low, x), np.maximum(box.high, x)
        return cls(np.maximum(x - reach, low), np.minimum(x + reach, high), reach)

    def point(self, shares: Array) -> Array:
        """The point that lies these shares of the way from the low corner to the high."""
        return self._inside(self.low + shares * (self.high - self.low))

    def climb(self, x: Array, gradient: Array, steps: int) -> Array:
        """One of `steps` steps of projected gradient ascent. A single one is FGSM's."""
        return self._inside(x + _TRAVEL / steps * self.radius * np.sign(gradient))

    def _inside(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.low), self.high)
