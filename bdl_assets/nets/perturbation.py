"""Perturbations of inputs: bounded in the maximum norm, and kept within the inputs' range."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bdl_assets.core.arrays import Array, library_of

_PATH_LENGTH = 2.5  # of all steps together, in radii: enough to cross the ball (Madry et al. 2018)


def stride(radius: Array | float, steps: int) -> Array | float:
    """How far each of an attack's steps moves an input."""
    return _PATH_LENGTH / steps * radius


@dataclass(frozen=True)
class Box:
    """The range of the inputs. `unit` converts a radius in the data's units to theirs."""

    low: Array | float = -math.inf
    high: Array | float = math.inf
    unit: Array | float = 1.0


@dataclass(frozen=True)
class Ball:
    """A maximum-norm ball around each of several points, intersected with their box."""

    low: Array
    high: Array
    radius: Array | float

    @classmethod
    def about(cls, x: Array, radius: Array | float, box: Box) -> Self:
        half_width = radius * box.unit
        # A point that starts outside the box may stay there, and go no further out.
        low, high = np.minimum(box.low, x), np.maximum(box.high, x)
        return cls(np.maximum(x - half_width, low), np.minimum(x + half_width, high), half_width)

    def point(self, fractions: Array) -> Array:
        """The point that lies these fractions of the way from the low corner to the high."""
        return self._project(self.low + fractions * (self.high - self.low))

    def climb(self, x: Array, gradient: Array, steps: int) -> Array:
        """One of `steps` steps of projected gradient ascent. With one step, this is FGSM."""
        return self._project(x + stride(self.radius, steps) * library_of(gradient).sign(gradient))

    def _project(self, x: Array) -> Array:
        xp = library_of(x)
        return xp.minimum(xp.maximum(x, self.low), self.high)
