"""The array type of every signature. Shapes are stated in trailing comments."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def library_of(array: Any) -> Any:
    """NumPy or torch, for the steps of a loop, which run on the host or on a device alike."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def log_sum_exp(values: Any, axis: int) -> Any:
    """It keeps the axis. SciPy's would copy a tensor to the host."""
    xp = library_of(values)
    top = xp.amax(values, axis=axis, keepdims=True)
    return top + xp.log(xp.exp(values - top).sum(axis=axis, keepdims=True))
